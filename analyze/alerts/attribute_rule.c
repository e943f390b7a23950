/* Rules on a state attribute. Each second is judged by its highest value, once the providers have come that far. */
#include <math.h>

#include "analyze/alerts/verdict.h"
#include "analyze/state/histories.h"

/* Of a longer leap in time, all but this much is judged as one. */
#define LONGEST_WALK_NS (3600 * NS_PER_S)

/* Each is read from the state's history every second. */
enum { MOST_JUDGED_ATTRIBUTES = 256 };

/* The limits are whole, so rounding up changes no verdict. An attribute with no number counts as 0. */
static int64_t peak_of(struct histories *histories, const char *name, int64_t begin_ns, int64_t end_ns)
{
    double peak = histories_peak(histories, name, begin_ns, end_ns);
    return peak == -INFINITY ? 0 : (int64_t)ceil(fmax(-0x1p62, fmin(peak, 0x1p62)));
}

static void judge_until(struct judge *judge, struct histories *histories, const struct name_list *names, int64_t end_ns)
{
    int64_t begin_ns = judge->now_ns;
    struct buffer doubt = {0};
    judge->doubt = missed_describe(&histories->missed, end_ns - 1, &doubt) ? buffer_text(&doubt) : NULL;
    for (size_t i = 0; judge->active && i < names->names.count; i++) {
        const char *name = names->names.items[i];
        char subject[SUBJECT_BYTES];
        alert_copy_text(subject, sizeof subject, name);
        struct watch *watch = judge_find_watch(judge, subject);
        if (watch)
            verdict_give(judge, watch, (struct finding){begin_ns, end_ns, peak_of(histories, name, begin_ns, end_ns)});
    }
    judge->doubt = NULL;
    buffer_free(&doubt);
    judge_advance(judge, end_ns);
}

void judge_attributes(struct judge *judge, struct histories *histories, int64_t now_ns, bool input_ended)
{
    histories_begin_reading(histories);
    struct history_summary summary = histories_summary(histories);
    int64_t until_ns = input_ended ? summary.end_ns + 1 : min_ns(now_ns, histories_known_ns(histories));
    /* Earlier runs have judged their own part of the history. */
    const int64_t began_ns = histories->run_began_ns;
    if (began_ns != TIME_NONE && judge->now_ns == TIME_NONE)
        judge_start_at(judge, judge->joined_late ? now_ns : max_ns(began_ns, summary.begin_ns));
    struct name_list names = {MOST_JUDGED_ATTRIBUTES};
    struct error ignored; /* a disk that has failed raises its own alert */
    if (began_ns != TIME_NONE && histories_match(histories, judge->rule.attribute, &names, &ignored) == 0) {
        judge->book->counters.unwatched += names.cut;
        while (judge->now_ns < until_ns) {
            int64_t end_ns = (max_ns(judge->now_ns, until_ns - LONGEST_WALK_NS) / NS_PER_S + 1) * NS_PER_S;
            if (end_ns > until_ns && !input_ended)
                break;
            judge_until(judge, histories, &names, min_ns(end_ns, until_ns));
        }
    }
    name_list_free(&names);
    histories_end_reading(histories);
}
