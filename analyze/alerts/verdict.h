/* Turns one value of one subject into a change of its alert, with the words that describe it. */
#pragma once

#include "analyze/alerts/judge.h"

/* A value that held from `begin_ns` to `end_ns`. */
struct finding {
    int64_t begin_ns, end_ns, value;
};

typedef void verdict_giver(struct judge *judge, struct watch *watch, struct finding finding);

void verdict_give(struct judge *judge, struct watch *watch, struct finding finding);
/* For a window that is still open, and whose value can only rise: fires now what would fire at its end. */
void verdict_give_early(struct judge *judge, struct watch *watch, struct finding finding);
void verdict_no_data(struct judge *judge, int64_t now_ns);
/* Forgets a run above the limit that has not fired. */
void verdict_reset(struct watch *watch);
