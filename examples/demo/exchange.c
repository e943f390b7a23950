#include "examples/demo/exchange.h"

#include <stdlib.h>
#include <string.h>

#include "examples/demo/demo.h"

#define DAY_NS (86400 * NS_PER_S)
#define RESTING "the rest is resting"

enum { FIRST_PART = 300, RIVAL_NS = 300000 };

/* A rival wants each quote too, and gets there at some time within RIVAL_NS of its publication. */
static bool beats_rival(uint64_t *seed, int64_t now_ns, const struct fix_message *order)
{
    int64_t published_ns = strtoll(fix_get(order, FIX_QUOTE_TIME).text, NULL, 10);
    return (now_ns - published_ns) % DAY_NS < chance_below(seed, RIVAL_NS);
}

static size_t decide(uint64_t *seed, int64_t now_ns, const struct fix_message *request, struct fix_report *reports)
{
    const unsigned quantity = strtoul(fix_get(request, FIX_ORDER_QTY).text, NULL, 10), luck = chance_below(seed, 100);
    const struct fix_report last_fill = {'F', '2', quantity - FIRST_PART, quantity, NULL};
    if (fix_get(request, FIX_MSG_TYPE).text[0] == 'G') {
        reports[0] = (struct fix_report){'5', '1', 0, FIRST_PART, NULL};
        reports[1] = luck < 50 ? last_fill : (struct fix_report){'C', 'C', 0, FIRST_PART, NULL};
        return 2;
    }
    const bool is_first = beats_rival(seed, now_ns, request);
    if (luck < (is_first ? 1 : 20)) {
        reports[0] = (struct fix_report){'8', '8', 0, 0, is_first ? "credit limit" : "the price has moved"};
        return 1;
    }
    reports[0] = (struct fix_report){'0', '0', 0, 0, NULL};
    if (!is_first && luck < 70) {
        reports[1] = (struct fix_report){'4', '4', 0, 0, "the quote has gone"};
        return 2;
    }
    reports[1] = (struct fix_report){'F', '1', FIRST_PART, FIRST_PART, is_first ? NULL : RESTING};
    reports[2] = last_fill;
    return is_first ? 3 : 2;
}

size_t exchange_answer(struct fix_session *session, uint64_t *seed, int64_t now_ns, const struct fix_message *request,
                       struct fix_message replies[MAX_REPLIES])
{
    struct fix_report reports[MAX_REPLIES];
    size_t count = decide(seed, now_ns, request, reports);
    for (size_t i = 0; i < count; i++)
        fix_report(session, now_ns, request, &reports[i], &replies[i]);
    return count;
}

bool exchange_acknowledges(const struct fix_message *reply)
{
    char type = fix_get(reply, FIX_EXEC_TYPE).text[0];
    return type == '0' || type == '8';
}

bool exchange_leaves_resting(const struct fix_message *reply)
{
    return strcmp(fix_get(reply, FIX_TEXT).text, RESTING) == 0;
}
