#include "web/http/request.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/units.h"

struct request *request_create(struct web *web, struct MHD_Connection *http, const char *method, const char *url)
{
    struct request *request = must_calloc(1, sizeof *request);
    *request = (struct request){.web = web, .http = http, .method = method, .url = url, .status = MHD_HTTP_OK};
    request->json = cJSON_CreateObject();
    request->cache_control = "no-store";
    return request;
}

void request_free(struct request *request)
{
    if (!request)
        return;
    for (size_t i = 0; i < request->parameter_count; i++) {
        free(request->parameters[i].name);
        free(request->parameters[i].value);
    }
    record_release(request->glance);
    free(request->argument);
    buffer_free(&request->body);
    buffer_free(&request->bytes);
    cJSON_Delete(request->body_json);
    cJSON_Delete(request->json);
    free(request);
}

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->http, MHD_HEADER_KIND, name);
}

const struct sockaddr *request_peer(const struct request *request)
{
    return MHD_get_connection_info(request->http, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
}

const struct glance *request_glance(struct request *request)
{
    if (!request->glance)
        request->glance = recent_glance(request->web->recent);
    return (const struct glance *)request->glance->payload;
}

static char *copy_as_utf8(const char *bytes, size_t length)
{
    struct buffer text = {0};
    text_append_utf8(&text, bytes ? bytes : "", length);
    return (char *)buffer_text(&text);
}

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name, size_t name_length,
                                     const char *value, size_t value_length)
{
    (void)kind;
    struct request *request = context;
    if (name_length && request->parameter_count < MAX_PARAMETERS)
        request->parameters[request->parameter_count++] =
            (struct parameter){copy_as_utf8(name, name_length), copy_as_utf8(value, value_length)};
    return MHD_YES;
}

static bool is_listed(const char *list, const char *name)
{
    for (size_t length; (length = strcspn(list, " ")); list += length + 1)
        if (length == strlen(name) && memcmp(list, name, length) == 0)
            return true;
    return false;
}

static bool may_repeat(const char *name)
{
    return is_listed("where before_where ", name);
}

int request_read_parameters(struct request *request, const char *allowed)
{
    if (MHD_get_connection_values_n(request->http, MHD_GET_ARGUMENT_KIND, add_parameter, request) > MAX_PARAMETERS)
        return refuse(request, MHD_HTTP_BAD_REQUEST, "a request may have at most %d parameters", MAX_PARAMETERS);
    for (size_t i = 0; i < request->parameter_count; i++) {
        const struct parameter *parameter = &request->parameters[i];
        if (!is_listed(allowed, parameter->name))
            return refuse(request, MHD_HTTP_BAD_REQUEST, "unknown parameter '%.64s'; this route takes: %.*s",
                          parameter->name, *allowed ? (int)strlen(allowed) - 1 : 4, *allowed ? allowed : "none");
        if (request_parameter(request, parameter->name) != parameter->value && !may_repeat(parameter->name))
            return refuse(request, MHD_HTTP_BAD_REQUEST, "%s is given twice", parameter->name);
    }
    return 0;
}

const char *request_parameter(const struct request *request, const char *name)
{
    for (size_t i = 0; i < request->parameter_count; i++)
        if (strcmp(request->parameters[i].name, name) == 0)
            return request->parameters[i].value;
    return NULL;
}

int request_integer(struct request *request, const char *name, int64_t min, int64_t max, int64_t *value)
{
    const char *text = request_parameter(request, name);
    if (text && (!parse_integer(text, value) || *value < min || *value > max))
        return refuse(request, MHD_HTTP_BAD_REQUEST,
                      "%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%.64s'", name, min, max, text);
    return 0;
}

int request_choice(struct request *request, const char *name, const char *const *choices, int *index)
{
    const char *text = request_parameter(request, name);
    if (!text)
        return 0;
    for (*index = 0; choices[*index]; ++*index)
        if (strcmp(text, choices[*index]) == 0)
            return 0;
    struct buffer list = {0};
    for (size_t i = 0; choices[i]; i++)
        buffer_printf(&list, "%s%s", i ? ", " : "", choices[i]);
    refuse(request, MHD_HTTP_BAD_REQUEST, "%s cannot be '%.64s'; the choices are: %s", name, text,
           list.length ? buffer_text(&list) : "none");
    buffer_free(&list);
    return -1;
}

/* cJSON would cut a string short at a NUL, raw or escaped. */
static bool holds_nul(struct buffer *body)
{
    const char *text = buffer_text(body);
    for (const char *escape = text; (escape = strchr(escape, '\\')) && escape[1]; escape += 2)
        if (strncmp(escape, "\\u0000", 6) == 0)
            return true;
    return strlen(text) != body->length;
}

int request_require_json_type(struct request *request)
{
    static const char json[] = "application/json";
    const char *type = request_header(request, MHD_HTTP_HEADER_CONTENT_TYPE);
    /* A page from elsewhere cannot send this type without asking first, and it is never told yes. */
    if (!type || strcspn(type, "; ") != strlen(json) || strncasecmp(type, json, strlen(json)) != 0)
        return refuse(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "send the body with Content-Type: %s", json);
    return 0;
}

const cJSON *request_json(struct request *request)
{
    if (request_require_json_type(request))
        return NULL;
    if (!holds_nul(&request->body))
        request->body_json = cJSON_ParseWithOpts(buffer_text(&request->body), NULL, true);
    if (cJSON_IsObject(request->body_json))
        return request->body_json;
    refuse(request, MHD_HTTP_BAD_REQUEST, "the body must be one JSON object, with no NUL in it");
    return NULL;
}

void reply_json(struct request *request, cJSON *json)
{
    cJSON_Delete(request->json);
    request->json = json;
}

void reply_header(struct request *request, const char *name, const char *format, ...)
{
    if (request->header_count == MAX_REPLY_HEADERS)
        return;
    struct reply_header *header = &request->headers[request->header_count++];
    header->name = name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(header->value, sizeof header->value, format, arguments);
    va_end(arguments);
    for (char *letter = header->value; *letter; letter++)
        if (*letter < ' ' || *letter > '~')
            *letter = '_';
}

void reply_download(struct request *request, const char *stem, const char *extension)
{
    char name[160];
    snprintf(name, sizeof name, "%s", stem);
    for (char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && *letter != '_')
            *letter = '-';
    reply_header(request, MHD_HTTP_HEADER_CONTENT_DISPOSITION, "attachment; filename=\"%s.%s\"", name, extension);
}

int refuse(struct request *request, unsigned status, const char *format, ...)
{
    struct error cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    struct buffer line = {0};
    text_append_printable(&line, cause.text, strlen(cause.text));
    request->status = status;
    request->content_type = NULL;
    reply_json(request, cJSON_CreateObject());
    json_add_text(request->json, "error", buffer_text(&line));
    buffer_free(&line);
    return -1;
}

int refuse_busy(struct request *request, int seconds, const char *cause)
{
    reply_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "%d", seconds);
    return refuse(request, MHD_HTTP_TOO_MANY_REQUESTS, "%s; try again in %d s", cause, seconds);
}

static struct MHD_Response *make_response(struct request *request)
{
    if (request->stream)
        return request->stream;
    if (request->content_type) {
        struct buffer bytes = request->bytes;
        request->bytes = (struct buffer){0};
        return MHD_create_response_from_buffer_with_free_callback(bytes.length, bytes.data, free);
    }
    request->content_type = "application/json";
    char *text = cJSON_PrintUnformatted(request->json);
    reply_json(request, NULL); /* a slow reader should hold only the text */
    if (!text)
        return NULL;
    struct buffer printable = {0};
    text_append_printable_json(&printable, text, strlen(text));
    cJSON_free(text);
    return MHD_create_response_from_buffer_with_free_callback(printable.length, printable.data, free);
}

enum MHD_Result request_send(struct request *request)
{
    static const char *const always[][2] = {
        {"Content-Security-Policy",
         "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "same-origin"},
        {"X-Content-Type-Options", "nosniff"},
    };
    struct MHD_Response *response = make_response(request);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, request->content_type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, request->cache_control);
    for (size_t i = 0; i < COUNT_OF(always); i++)
        MHD_add_response_header(response, always[i][0], always[i][1]);
    for (size_t i = 0; i < request->header_count; i++)
        MHD_add_response_header(response, request->headers[i].name, request->headers[i].value);
    enum MHD_Result result = MHD_queue_response(request->http, request->status, response);
    MHD_destroy_response(response);
    return result;
}
