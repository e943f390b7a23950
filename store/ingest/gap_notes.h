/* Blind times that others tell of. Each goes into every batch until one is committed, since any may be dropped. */
#pragma once

#include "base/array.h"
#include "store/ingest/draft.h"
#include "store/store.h"

struct gap_note {
    uint64_t first_batch;
    cJSON *json;
};

/* Starts as `{0}`. */
struct gap_notes {
    ARRAY_OF(struct gap_note) list;
};

void gap_notes_add(struct gap_notes *notes, const struct draft *draft, const struct gap *gap);
bool gap_notes_have_news(const struct gap_notes *notes, const struct draft *draft);
/* Just before sealing. Batch number `confirmed` has been committed. */
void gap_notes_write(struct gap_notes *notes, struct draft *draft, uint64_t confirmed);
void gap_notes_free(struct gap_notes *notes);
