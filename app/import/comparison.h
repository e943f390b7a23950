/* Reads one file through, and finds which of its packets earlier imports have stored. */
#pragma once

#include "app/import/samples.h"
#include "store/reimport/catalog.h"

/* Packets that follow one another in the file. Times are as the file has them. */
struct stretch {
    uint64_t first, end;
    int64_t first_ns, last_ns;
};

struct stored_stretch {
    struct stretch packets;
    int64_t before_ns, after_ns; /* of the packets next to it */
    size_t file;                 /* among the stored ones */
    bool is_whole;               /* it is all that was read of that */
};

/* Starts as `{0}`. */
struct comparison {
    struct stretch all;
    uint64_t first_hash;
    ARRAY_OF(struct stored_stretch) stored; /* in order. They may overlap */
    ARRAY_OF(struct stretch) fresh;         /* the rest */
};

/* Looks only at the packets up to `until_ns`. `first_ns` is that of the first. */
int comparison_make(struct comparison *comparison, const char *path, int64_t first_ns, int64_t until_ns,
                    struct catalog *catalog, const struct stored_captures *stored, struct error *err);
void comparison_free(struct comparison *comparison);
