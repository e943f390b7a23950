/* What the look-ups' files share: lookups_setup.c reads the config, and lookups.c answers messages. */
#pragma once

#include "collector/decode/route_fields.h"
#include "collector/lookups/answer_log.h"
#include "collector/lookups/learnt_table.h"
#include "collector/lookups/lookup_settings.h"
#include "collector/lookups/lookups.h"

/* A field is the protocol's own code, or one of these plus a route_field or an index in `fields`. */
enum { NO_OWN_FIELD = -1, FIRST_ROUTE_CODE = 1 << 20, FIRST_DERIVED_CODE = 1 << 21 };

struct lookup_condition {
    int field;
    ARRAY_OF(uint64_t) allowed; /* as keys */
};

/* Which messages ask, teach or forget, and by what key. */
struct lookup_rule {
    bool types[MAX_WANTED_TYPES + 1];
    ARRAY_OF(struct lookup_condition) conditions;
    size_t key_count;
    int key[MAX_ID_FIELDS];
    bool has_own_key;
    int value; /* NO_OWN_FIELD unless it teaches */
};

struct lookup {
    const struct lookup_settings *settings;
    struct lookup_rule asks;
    ARRAY_OF(struct lookup_rule) rules; /* none unless it learns */
    struct learnt_table learnt;
    size_t field;
    uint64_t identity; /* in snapshots */
    char scratch[ROUTE_TEXT_BYTES];
};

/* The message's own value wins, and then the first look-up of that name that has one. */
struct derived_field {
    const char *name;
    int own;
    ARRAY_OF(size_t) lookups;
};

struct lookups {
    struct codec *codec;
    struct codec own; /* its functions as they were */
    struct stream_counters *counters;
    ARRAY_OF(struct lookup) all;
    ARRAY_OF(struct derived_field) fields;
    bool learns, reads_routes, is_of_excerpt;
    struct indexed_ring answers;
    struct message *entries; /* room for a unit's, if the protocol has groups */
};

/* Puts the functions that read fields into the codec. */
void lookups_connect_fields(struct codec *codec);
