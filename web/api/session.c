/* Logging in and out, and the check of a caller's role. */
#include <string.h>

#include "web/api/api.h"
#include "web/api/shapes.h"

#define COOKIE_NAME "hopstitch_session"

static const char *session_cookie(const struct request *request)
{
    return MHD_lookup_connection_value(request->http, MHD_COOKIE_KIND, COOKIE_NAME);
}

static const char *bearer_token(const struct request *request)
{
    const char *header = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    return header && strncasecmp(header, "Bearer ", 7) == 0 ? header + 7 : NULL;
}

struct caller session_caller(const struct request *request)
{
    return access_identify(request->web->access, bearer_token(request), session_cookie(request));
}

int session_require(struct request *request, enum role role)
{
    request->caller = session_caller(request);
    bool wrong_token = !request->caller.role && bearer_token(request);
    int wait = wrong_token ? access_note_failure(request->web->access, request_peer(request)) : 0;
    if (request->caller.role >= role)
        return 0;
    if (request->caller.role)
        return refuse(request, MHD_HTTP_FORBIDDEN, "that needs the %s role, and %s is a %s", role_name(role),
                      request->caller.name, role_name(request->caller.role));
    if (wait)
        return refuse_busy(request, wait, "too many wrong tokens");
    reply_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"hopstitch\"");
    return refuse(request, MHD_HTTP_UNAUTHORIZED, "%s",
                  wrong_token ? "that token is not valid" : "log in, or send 'Authorization: Bearer TOKEN'");
}

int api_session(struct request *request)
{
    const struct caller *caller = &request->caller;
    cJSON_AddBoolToObject(request->json, "login_required", caller->login_required);
    json_add_text(request->json, "user", caller->name[0] ? caller->name : NULL);
    json_add_text(request->json, "role", role_name(caller->role));
    return 0;
}

static int set_cookie(struct request *request, const char *cookie, int seconds)
{
    const char *origin = request_header(request, MHD_HTTP_HEADER_ORIGIN);
    bool secure = web_has_tls(request->web) || (origin && strncmp(origin, "https:", 6) == 0);
    reply_header(request, MHD_HTTP_HEADER_SET_COOKIE,
                 COOKIE_NAME "=%s; Max-Age=%d; Path=/; HttpOnly; SameSite=Strict%s", cookie, seconds,
                 secure ? "; Secure" : "");
    request->caller = access_identify(request->web->access, NULL, cookie);
    return api_session(request);
}

int api_log_in(struct request *request)
{
    const cJSON *body = request_json(request);
    if (!body)
        return -1;
    const char *name = text_member(body, "name"), *password = text_member(body, "password");
    if (!name || !password)
        return refuse(request, MHD_HTTP_BAD_REQUEST, "give a name and a password, both as strings");
    char cookie[COOKIE_BYTES];
    int result = access_log_in(request->web->access, request_peer(request), name, password, cookie);
    if (result > 0)
        return refuse_busy(request, result, "too many attempts to log in");
    if (result < 0)
        return refuse(request, MHD_HTTP_UNAUTHORIZED, "wrong name or password");
    return set_cookie(request, cookie, SESSION_SECONDS);
}

int api_log_out(struct request *request)
{
    access_log_out(request->web->access, session_cookie(request));
    return set_cookie(request, "", 0);
}
