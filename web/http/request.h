/* One request, and the answer that its handler builds. Functions that return -1 have set a refusal as the answer. */
#pragma once

#include <microhttpd.h>

#include "base/json.h"
#include "web/access/access.h"
#include "web/history/recent.h"
#include "web/server.h"

enum { MAX_PARAMETERS = 24, MAX_REPLY_HEADERS = 4 };

struct request {
    struct web *web;
    struct MHD_Connection *http;
    const char *method, *url;
    char *argument; /* what the route's `*` stood for */
    struct parameter {
        char *name, *value; /* valid UTF-8, spelled as wire text is when stored */
    } parameters[MAX_PARAMETERS];
    size_t parameter_count;
    struct buffer body;
    cJSON *body_json;
    struct caller caller;
    int64_t began_ns; /* by the steady clock, once all of it had come */
    struct record *glance;

    unsigned status;
    cJSON *json;              /* the answer, at first an empty object; unless... */
    const char *content_type; /* ...this is set: then `bytes`, or else `stream` */
    struct buffer bytes;
    struct MHD_Response *stream;
    const char *cache_control; /* by default no-store */
    struct reply_header {
        const char *name;
        char value[256];
    } headers[MAX_REPLY_HEADERS];
    size_t header_count;
};

struct request *request_create(struct web *web, struct MHD_Connection *http, const char *method, const char *url);
void request_free(struct request *request);

const char *request_header(const struct request *request, const char *name);
const struct sockaddr *request_peer(const struct request *request);
/* The same one for the whole request. */
const struct glance *request_glance(struct request *request);
/* `allowed` lists names, each followed by a space. A misspelt one would otherwise give figures for something else. */
int request_read_parameters(struct request *request, const char *allowed);
/* NULL if absent. */
const char *request_parameter(const struct request *request, const char *name);
/* These two leave the value alone if the parameter is absent. `choices` ends with NULL. */
int request_integer(struct request *request, const char *name, int64_t min, int64_t max, int64_t *value);
int request_choice(struct request *request, const char *name, const char *const *choices, int *index);
int request_require_json_type(struct request *request);
/* The body as a JSON object, or NULL. */
const cJSON *request_json(struct request *request);

/* Takes `json` as the whole answer. */
void reply_json(struct request *request, cJSON *json);
/* Anything but printable ASCII in the value becomes `_`. */
void reply_header(struct request *request, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Has the answer saved as a file, whose name is made of safe characters only. */
void reply_download(struct request *request, const char *stem, const char *extension);
int refuse(struct request *request, unsigned status, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* 429, with Retry-After. */
int refuse_busy(struct request *request, int seconds, const char *cause);

enum MHD_Result request_send(struct request *request);
