/*
 * Which fields hold the IDs and links of tap marks. One pass notes the first values of each point's `id` and `link`,
 * the anchors; the next looks for them in every field of every message, and in fields joined by `|`.
 */
#pragma once

#include "analyze/discover/sighting.h"
#include "analyze/discover/survey.h"
#include "base/limits.h"
#include "base/settings.h"

enum { MAX_COLUMNS = 1024, MAX_ANCHORED = 128, MAX_ANCHORS = 1000, MAX_JOINED_TYPES = 256 };

/* One field of one tap point, or of one wire protocol. */
struct join_column {
    const struct candidate *candidate;
    int point;                                        /* the index in `types`; -1 on the wire */
    char field[MAX_ID_FIELDS * (NAME_BYTES + 2) + 2]; /* as a step's `id`: it may be a list */
    size_t anchor_count;
    size_t repeats; /* of anchors, by later marks */
    uint64_t sightings;
};

struct message_type {
    const struct candidate *candidate;
    size_t stream; /* in which it was first seen */
    char name[TYPE_NAME_BYTES];
    uint64_t count;
};

/* A channel of a feed, or an order session's hosts and server port. */
struct join_place {
    size_t stream;
    struct message_route route; /* without its names */
    char channel[NAME_BYTES];   /* empty if it has none */
};

/* How the anchors of one column show in another. */
struct join {
    double share;                  /* of the anchors */
    int64_t median_ns, longest_ns; /* from the anchor to the nearest sighting; the longest has no sign */
    bool types[MAX_JOINED_TYPES];  /* the types of those sightings */
    /* On the wire: where most of those sightings were. */
    const struct join_place *place;
    double place_share;  /* of the sightings, that were there */
    double shared_share; /* of the anchors found, that were in several places */
};

struct joins {
    size_t column_count, type_count;
    bool overflowed; /* a point, a field or a pair of them found no room */
    struct join_column columns[MAX_COLUMNS];
    struct message_type types[MAX_JOINED_TYPES];
    struct join_tables *tables;
};

struct joins *joins_create(void);
void joins_free(struct joins *joins);

void joins_add_anchors(struct joins *joins, const struct sighting *mark);
void joins_look_up(struct joins *joins, const struct sighting *sighting);
/* How many messages of a type were looked up: in one place, or with NULL in all. */
uint64_t joins_count(const struct joins *joins, size_t type, const struct join_place *place);
/* False if no anchor of `from` was seen in `to`. */
bool joins_get(const struct joins *joins, size_t from, size_t to, struct join *join);
