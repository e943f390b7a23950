/* What the venue makes of an order. The live venue and the simulator both ask here. */
#pragma once

#include "examples/demo/fix.h"

enum { MAX_REPLIES = 3 };

/* Answers an order or a replace that arrived at `now_ns`, and returns how many replies there are. */
size_t exchange_answer(struct fix_session *session, uint64_t *seed, int64_t now_ns, const struct fix_message *request,
                       struct fix_message replies[MAX_REPLIES]);

/* Whether the reply is the first to an order. */
bool exchange_acknowledges(const struct fix_message *reply);
/* Whether the reply leaves a part of the order resting, which the trader then replaces at a better price. */
bool exchange_leaves_resting(const struct fix_message *reply);
