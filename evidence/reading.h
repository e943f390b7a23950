/* All the packets of a stretch of time, for readers other than the search for one journey. */
#pragma once

#include "evidence/evidence.h"
#include "evidence/excerpt.h"

const struct evidence_options *evidence_options(const struct evidence *evidence);
/* Waits for a turn, and for what came before `until_ns` to reach the disk. Takes NULL. Errors are whole sentences. */
int evidence_begin_reading(struct evidence *evidence, int64_t until_ns, struct error *err);
void evidence_end_reading(struct evidence *evidence);
/* From the latest run that has any of the window of event time, with a margin for packets that came late. */
int evidence_load(struct evidence *evidence, struct window window, struct excerpt *excerpt, struct error *err);
/* The window's start; or a later time, if what came before that has rolled away or belongs to an earlier run. */
int64_t evidence_whole_from_ns(struct evidence *evidence, struct window window);
