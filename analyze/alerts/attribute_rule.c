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

/* `read` is the part of the history that stands for the time until `end_ns`. */
static void judge_until(struct judge *judge, struct histories *histories, const struct name_list *names, int64_t end_ns,
                        struct period read)
{
    int64_t begin_ns = judge->now_ns;
    struct buffer doubt = {0};
    judge->doubt = missed_describe(&histories->missed, read.end_ns - 1, &doubt) ? buffer_text(&doubt) : NULL;
    for (size_t i = 0; judge->active && i < names->names.count; i++) {
        const char *name = names->names.items[i];
        char subject[SUBJECT_BYTES];
        alert_copy_text(subject, sizeof subject, name);
        struct watch *watch = judge_find_watch(judge, subject);
        if (watch)
            verdict_give(judge, watch,
                         (struct finding){begin_ns, end_ns, peak_of(histories, name, read.begin_ns, read.end_ns)});
    }
    judge->doubt = NULL;
    buffer_free(&doubt);
    judge_advance(judge, end_ns);
}

void judge_notice_step_back(struct judge *judge, struct histories *histories, int64_t now_ns)
{
    histories_begin_reading(histories);
    const int64_t known_ns = histories_known_ns(histories);
    histories_end_reading(histories);
    if (judge->now_ns > now_ns + NS_PER_S) {
        judge->read_ns = judge->read_ns ?: judge->now_ns;
        judge_start_at(judge, now_ns);
    } else if (judge->now_ns == TIME_NONE && judge->joined_late && known_ns != INT64_MAX &&
               known_ns > now_ns + NS_PER_S) {
        judge->read_ns = known_ns;
    }
}

/* All that the providers have written since the last look counts for the second in hand. */
static void judge_history_ahead(struct judge *judge, struct histories *histories, const struct name_list *names,
                                int64_t now_ns)
{
    const int64_t known_ns = histories_known_ns(histories), from_ns = judge->read_ns;
    if (now_ns <= judge->now_ns)
        return;
    const int64_t until_ns = max_ns(known_ns == INT64_MAX ? now_ns : known_ns, from_ns);
    judge_until(judge, histories, names, max_ns(judge->now_ns, min_ns(now_ns, until_ns)),
                (struct period){from_ns, max_ns(until_ns, from_ns + 1)});
    judge->read_ns = until_ns > now_ns ? until_ns : 0;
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
        if (judge->read_ns)
            judge_history_ahead(judge, histories, &names, now_ns);
        while (!judge->read_ns && judge->now_ns < until_ns) {
            int64_t end_ns = (max_ns(judge->now_ns, until_ns - LONGEST_WALK_NS) / NS_PER_S + 1) * NS_PER_S;
            if (end_ns > until_ns && !input_ended)
                break;
            end_ns = min_ns(end_ns, until_ns);
            judge_until(judge, histories, &names, end_ns, (struct period){judge->now_ns, end_ns});
        }
    }
    name_list_free(&names);
    histories_end_reading(histories);
}
