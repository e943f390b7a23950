#include "web/http/daemon.h"

#include <string.h>

#include "base/memory.h"
#include "base/units.h"
#include "web/http/connections.h"
#include "web/http/request.h"
#include "web/http/routes.h"

enum {
    MAX_HEAD_BYTES = 32 << 10,
    MAX_BODY_BYTES = 16 << 10,
    IDLE_SECONDS = 30,
    CLOSING_CONNECTIONS = 64, /* evicted, but not yet gone */
};

static struct connection *connection_of(struct MHD_Connection *http)
{
    return MHD_get_connection_info(http, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void on_connection(void *context, struct MHD_Connection *http, void **connection,
                          enum MHD_ConnectionNotificationCode code)
{
    struct web *web = context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *connection = connections_add(web->connections,
                                      MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else if (*connection)
        connections_remove(web->connections, *connection);
}

static void on_completed(void *context, struct MHD_Connection *http, void **request,
                         enum MHD_RequestTerminationCode code)
{
    (void)code;
    struct web *web = context;
    connections_end_work(web->connections, connection_of(http));
    request_free(*request);
    *request = NULL;
}

/* A body's length is known before any of it is read, since libmicrohttpd cannot answer in the middle of one. */
static int check_body_length(struct request *request)
{
    const char *declared = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    int64_t length = 0;
    if (request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING))
        return refuse(request, MHD_HTTP_LENGTH_REQUIRED, "send the body whole, with a Content-Length");
    if (declared && (!parse_integer(declared, &length) || length < 0))
        return refuse(request, MHD_HTTP_BAD_REQUEST, "Content-Length is not a number");
    if (length > MAX_BODY_BYTES)
        return refuse(request, MHD_HTTP_CONTENT_TOO_LARGE, "a request's body may have at most %d bytes",
                      MAX_BODY_BYTES);
    return 0;
}

static void answer(struct request *request)
{
    struct connections *connections = request->web->connections;
    struct connection *connection = connection_of(request->http);
    if (!connections_begin_work(connections, connection)) {
        refuse_busy(request, 1, "too many requests are running (web.max_connections)");
        return;
    }
    request->began_ns = clock_steady_ns();
    pthread_rwlock_rdlock(&request->web->content_lock);
    routes_answer(request);
    pthread_rwlock_unlock(&request->web->content_lock);
    if (!request->stream)
        connections_end_work(connections, connection);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *http, const char *url, const char *method,
                                  const char *version, const char *upload, size_t *upload_length, void **state)
{
    (void)version;
    struct request *request = *state;
    if (!request) {
        *state = request = request_create(context, http, method, url);
        return check_body_length(request) ? request_send(request) : MHD_YES;
    }
    if (*upload_length) {
        buffer_append(&request->body, upload, *upload_length);
        *upload_length = 0;
        return request->body.length <= MAX_BODY_BYTES ? MHD_YES : MHD_NO;
    }
    answer(request);
    return request_send(request);
}

int daemon_start(struct web *web, struct error *err)
{
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)buffer_text(&web->tls_certificate)},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)buffer_text(&web->tls_key)},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL},
    };
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, web->listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, web->settings.max_connections + CLOSING_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_HEAD_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, web},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completed, web},
        {web_has_tls(web) ? MHD_OPTION_ARRAY : MHD_OPTION_END, 0, tls},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                     (web_has_tls(web) ? MHD_USE_TLS : 0);
    web->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, web, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    web->listener = -1;
    if (!web->daemon && web_has_tls(web))
        return node_error(web->settings.tls_key, err, "%s must be the unencrypted private key of the certificate %s",
                          web->settings.tls_key->text, web->settings.tls_certificate->text);
    return web->daemon ? 0 : error_set(err, "cannot start the HTTP server: %m");
}

void daemon_stop(struct web *web)
{
    if (web->daemon)
        MHD_stop_daemon(web->daemon);
}
