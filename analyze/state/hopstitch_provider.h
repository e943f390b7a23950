/*
 * A state provider in C or C++: a shared library that defines any of the three hooks below.
 *
 *     cc -O2 -shared -fPIC queue.c -o queue.so
 *     hopstitch state build TRACE --provider ./queue.so -o queue.history
 *
 * It links to nothing. The hooks are never called twice at once. Later versions only add members at the ends of
 * `hopstitch_event` and `hopstitch_state`, so a provider keeps working without being built again.
 */
#ifndef HOPSTITCH_PROVIDER_H
#define HOPSTITCH_PROVIDER_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HOPSTITCH_PROVIDER_VERSION 1

enum hopstitch_kind {
    HOPSTITCH_NONE,    /* no such field, or no value */
    HOPSTITCH_INTEGER, /* in `integer` */
    HOPSTITCH_LARGE,   /* an integer above INT64_MAX: cast `integer` to uint64_t */
    HOPSTITCH_REAL,    /* in `real` */
    HOPSTITCH_TEXT,    /* `length` bytes at `text`, with no terminator */
    HOPSTITCH_JSON     /* a field that is an array or a structure, as JSON text */
};

/* Members that do not apply to the kind are zero. */
struct hopstitch_value {
    enum hopstitch_kind kind;
    int64_t integer;
    double real;
    const char *text;
    size_t length;
};

/* It and its text last until the hook returns. */
struct hopstitch_event {
    int64_t time; /* UTC nanoseconds */
    const char *type;
    size_t field_count;
    struct hopstitch_value (*field)(const struct hopstitch_event *event, const char *name);
    const char *(*field_name)(const struct hopstitch_event *event, size_t index);
};

struct hopstitch_state {
    /* The value's text lasts until that attribute is next set, or the hook returns. */
    struct hopstitch_value (*get)(struct hopstitch_state *state, const char *attribute);
    /* Copies both. Returns 0, or -1 when a limit is passed: then the provider stops once the hook returns. */
    int (*set)(struct hopstitch_state *state, const char *attribute, struct hopstitch_value value);
    /* Stops the provider once the hook returns, with this reason. Returns -1. */
    int (*fail)(struct hopstitch_state *state, const char *reason);
    void *user; /* yours; NULL at first */
};

#pragma GCC visibility push(default)

/* Anything but 0 stops the provider. */
int on_init(struct hopstitch_state *state);
int on_event(const struct hopstitch_event *event, struct hopstitch_state *state);
int on_fini(struct hopstitch_state *state);
/* Optional: the types that on_event wants, as names or globs, then NULL. */
extern const char *const event_types[];

#ifndef HOPSTITCH_PROVIDER_HOST
extern int hopstitch_provider_version;
__attribute__((weak)) int hopstitch_provider_version = HOPSTITCH_PROVIDER_VERSION;
#endif

#pragma GCC visibility pop

static inline struct hopstitch_value hopstitch_none(void)
{
    struct hopstitch_value value = {HOPSTITCH_NONE, 0, 0, NULL, 0};
    return value;
}

static inline struct hopstitch_value hopstitch_integer(int64_t integer)
{
    struct hopstitch_value value = {HOPSTITCH_INTEGER, integer, 0, NULL, 0};
    return value;
}

static inline struct hopstitch_value hopstitch_real(double real)
{
    struct hopstitch_value value = {HOPSTITCH_REAL, 0, real, NULL, 0};
    return value;
}

static inline struct hopstitch_value hopstitch_text(const char *text)
{
    struct hopstitch_value value = {HOPSTITCH_TEXT, 0, 0, text, strlen(text)};
    return value;
}

#ifdef __cplusplus
}
#endif

#endif
