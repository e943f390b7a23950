/* What the step matcher's files share: matcher_setup.c reads the config, and step_matcher.c writes events. */
#pragma once

#include "collector/decode/allowed_values.h"
#include "collector/decode/step_matcher.h"

/* A field is its codec's code, or FIRST_ROUTE_FIELD less a route_field. */
enum { NO_FIELD = -1, FIRST_ROUTE_FIELD = -2 };

struct field_list {
    size_t count;
    int fields[MAX_ID_FIELDS];
};

struct condition {
    int field;
    struct allowed_values allowed;
};

struct step_matcher {
    struct codec *codec;
    bool of_marks, reads_routes;
    uint8_t types[MAX_WANTED_TYPES + 1]; /* 1 for each that it takes */
    ARRAY_OF(struct condition) conditions;
    struct field_list id, becomes;
    int time_field;
    uint16_t time_origin; /* 0 until it is needed, since a snapshot's origins load only into an empty table */
    int values[MAX_PATH_VALUES];
    struct event_route route;
    struct origin_table *origins; /* NULL with no `time_field` */
    struct origin time_details;
};
