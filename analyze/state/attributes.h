/* The attributes of a history that is being written, by name and in the order of their making. */
#pragma once

#include "analyze/state/series.h"

enum { MAX_ATTRIBUTES = 1 << 22, MAX_ATTRIBUTE_NAME_BYTES = 1024, MAX_VALUE_BYTES = 65536 };

struct attribute {
    struct buffer value;    /* packed */
    struct buffer recorded; /* the latest value in `changes`, kept only while `written` */
    bool present;           /* set, if only to no value, and not removed since */
    bool is_valueless;      /* present with no value, as last recorded */
    bool written;           /* at the current instant */
    struct series changes;
    char name[];
};

/* Starts as `{0}`. */
struct attributes {
    ARRAY_OF(struct attribute *) all;
    struct attribute_slot {
        uint32_t hash, number; /* its place in `all`, plus one */
    } * slots;
    size_t slot_count;
};

struct attribute *attributes_find(const struct attributes *attributes, const char *name);
/* For a name that it does not have. */
struct attribute *attributes_add(struct attributes *attributes, const char *name);
void attributes_free(struct attributes *attributes);
