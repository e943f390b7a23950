/*
 * Which fields hold the IDs and links of tap marks. One pass notes the first values of each point's `id` and `link`,
 * the anchors; the next looks for them in every field of every message.
 */
#pragma once

#include "analyze/discover/stream_plan.h"

enum { MAX_COLUMNS = 1024, MAX_ANCHORED = 128, MAX_ANCHORS = 1000, MAX_JOINED_TYPES = 256 };

/* One field of one tap point, or of one wire stream. */
struct column {
    size_t stream;
    int point; /* the index in `types`; -1 on the wire */
    char field[NAME_BYTES];
    size_t anchor_count;
    uint64_t sightings;
};

struct message_type {
    size_t stream;
    char name[TYPE_NAME_BYTES];
    uint64_t count;
};

/* How the anchors of one column show in another. */
struct join {
    double share;                  /* of the anchors */
    int64_t median_ns, longest_ns; /* from the anchor to the nearest sighting; the longest has no sign */
    bool types[MAX_JOINED_TYPES];  /* the types of those sightings */
};

struct joins {
    size_t column_count, type_count;
    bool overflowed; /* a point, a field or a pair of them found no room */
    struct column columns[MAX_COLUMNS];
    struct message_type types[MAX_JOINED_TYPES];
    struct join_tables *tables;
};

struct joins *joins_create(void);
void joins_free(struct joins *joins);

struct sighting {
    size_t stream;
    bool is_mark;
    const char *type;
    int64_t time_ns;
    struct codec *codec;
    const struct message *message;
};

void joins_add_anchors(struct joins *joins, const struct sighting *mark);
void joins_look_up(struct joins *joins, const struct sighting *sighting);
/* False if no anchor of `from` was seen in `to`. */
bool joins_get(const struct joins *joins, size_t from, size_t to, struct join *join);
