/* Changes to alerts. Each goes into every batch until one is committed, so a dropped batch leaves no alert firing. */
#pragma once

#include "analyze/alerts/alert.h"
#include "store/ingest/draft.h"

enum { UNCONFIRMED_ALERTS = 128 };

/* Starts as `{0}`. */
struct alert_notes {
    size_t count;
    struct alert_note {
        uint64_t first_batch;
        struct alert alert;
    } items[UNCONFIRMED_ALERTS];
};

/* True if one more would push out a change that no batch has yet. */
bool alert_notes_are_full(const struct alert_notes *notes, const struct draft *draft);
void alert_notes_add(struct alert_notes *notes, const struct draft *draft, const struct alert *alert);
bool alert_notes_have_news(const struct alert_notes *notes, const struct draft *draft);
/* Just before sealing. Batch number `confirmed` has been committed. */
void alert_notes_write(struct alert_notes *notes, struct draft *draft, uint64_t confirmed);
