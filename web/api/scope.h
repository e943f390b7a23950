/* What a request asks about: a period and, on a path's routes, a hop and dimension values. */
#pragma once

#include "web/http/request.h"

struct period {
    int64_t from_ns, to_ns; /* `to_ns` is not included */
    int64_t step_ns;        /* 0 until it is widened */
    bool from_memory;       /* set by whatever read it */
};

struct scope {
    struct period period;
    const struct path_settings *path;
    size_t path_index;
    size_t hop;                        /* step_count - 1 is the total */
    const char *where[MAX_DIMENSIONS]; /* NULL: any value */
};

/* Of a live run. TIME_NONE before the first report. */
int64_t present_ns(const struct glance *glance);
/* The default `to`. */
int64_t end_of_data_ns(const struct web *web, const struct glance *glance);

int period_read(struct request *request, struct period *period);
int period_read_named(struct request *request, const char *from_name, const char *to_name, struct period *period);
/* Widens it to multiples of the least round step, from `finest_ns` up, that gives at most the parameter `points`. */
int period_read_points(struct request *request, struct period *period, int64_t finest_ns);
void period_widen(struct period *period, int64_t step_ns);
void period_describe(cJSON *parent, const struct period *period);
/* The parameter `limit`. */
int limit_read(struct request *request, int64_t *limit);
/* The parameter `stream`; NULL if it is absent. */
int stream_read(struct request *request, const struct stream_settings **stream);

struct hop_name {
    char text[2 * NAME_BYTES + 2];
};

/* `FROM->TO` or `total`, as SQL has it. */
struct hop_name hop_name(const struct path_settings *path, size_t hop);

/* The whole of the path that has this name. False if none has. */
bool scope_find_path(const struct web *web, const char *name, struct scope *scope);
/* The route's path, and the parameters `from`, `to`, `hop` and `where`. */
int scope_read(struct request *request, struct scope *scope);
/* Adds the conditions of every parameter with this name. */
int scope_read_where(struct request *request, const char *name, struct scope *scope);
/* The index of the dimension whose name is the first `length` bytes of `name`, or -1. */
int scope_find_dimension(struct request *request, const struct scope *scope, const char *name, size_t length);
bool scope_takes_journey(const struct scope *scope, const struct journey_batch *batch, size_t index);
/* The `where` values as a JSON object, for the caller to free; NULL if there are none. */
char *scope_where_json(const struct scope *scope);
