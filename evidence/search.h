/* From a journey's times and IDs to its packets in the archive. */
#pragma once

#include "evidence/excerpt.h"
#include "evidence/roles.h"

/* How far from an event's time its packets are looked for at first. Their copies are sought no further. */
#define NEAR_NS (10 * NS_PER_MS)

enum { MAX_EXPORT_BYTES = 64000000 };

struct finding {
    uint64_t run;
    struct wanted wanted;
    struct excerpt excerpt;
    struct packet *packets; /* one for each of the excerpt's, like `roles` */
    uint32_t *roles;
    struct located located;
    struct wanted margins; /* in packet time */
    bool decodes_alone;
    bool overwhelmed; /* the search ended at the limit of an excerpt */
    bool too_large;   /* the margin */
    bool failed;
    struct error err; /* if it failed */
};

/* From the first step's time to the last one's, as the decoder gave them. */
struct window search_window(const struct evidence_query *query);
void search(struct finding *finding, struct archive *archive, const struct evidence_options *options,
            const struct evidence_query *query);
void finding_free(struct finding *finding);
