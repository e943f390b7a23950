/* What the database has of one second of one path, read back from its chunks and histograms. */
#pragma once

#include "base/array.h"
#include "correlate/stitch/journey.h"
#include "store/reimport/lookup.h"

struct stored_journey {
    int64_t start_ns;
    size_t values_at; /* in `values`: the time of each step, and then the fingerprint of each ID */
    uint8_t first_own_step;
    bool matched; /* for the caller */
};

/* Starts as `{0}`. */
struct stored_second {
    int64_t second;
    ARRAY_OF(struct stored_journey) journeys; /* by their start */
    ARRAY_OF(int64_t) values;
    ARRAY_OF(uint64_t) parts; /* of its histograms */
    uint64_t counted;         /* journeys in those, stored or not */
    struct buffer scratch;

    uint64_t path_id;
    struct second_range ever, empty; /* where the path had anything at the start; a stretch known to have nothing */
};

/* Once for all paths, and for the caller to PQclear. */
PGresult *stored_second_ask_paths(struct lookup *lookup);
void stored_second_init(struct stored_second *stored, const PGresult *paths, uint64_t path_id);
void stored_second_free(struct stored_second *stored);
/* Finds nothing once the lookup has failed. */
void stored_second_read(struct stored_second *stored, struct lookup *lookup, const struct path_settings *path,
                        int64_t second);
/* Equal for equal IDs, stored or not; 0 for one that is absent. */
int64_t stored_second_fingerprint(struct stored_second *stored, const struct journey_batch *batch, size_t index,
                                  size_t which);
