/* Rules on a path whose journeys come late, and on a clock that leaps. */
#include "tests/unit/alert_rig.h"

#define RULE(keys) "{name: slow, path: trade, " keys "}"
#define LOST(keys) "{name: gone, path: trade, metric: lost, " keys "}"

enum { HOUR = 3600, MOST_JOURNEYS = 200 };

static struct rig *rig_with_timeout(const char *items, int64_t timeout_s)
{
    rig_paths.items->timeout_ns = timeout_s * NS_PER_S;
    struct rig *rig = rig_create(items, NULL);
    rig_reach(rig, 0);
    return rig;
}

static void give(struct rig *rig, int64_t second, size_t count, int64_t total_ns)
{
    int64_t totals_ns[MOST_JOURNEYS];
    for (size_t i = 0; i < count; i++)
        totals_ns[i] = total_ns;
    if (count)
        rig_journeys(rig, second, totals_ns, count);
}

TEST(a_late_journey_counts_in_its_own_window_while_that_is_open)
{
    struct rig *rig = rig_with_timeout(RULE("metric: p99, above: 1s"), HOUR);
    for (int64_t second = 0; second < 20; second++) {
        if (second == 8)
            give(rig, 2, 1, 6 * NS_PER_S);
        rig_second(rig, second, 50);
    }
    assert_changes(rig, "fired slow 10; recovered slow 20; ");
    assert_int_equal(rig->latest.worst.items[0].start_ns, AT(2));
    rig_free(rig);
}

TEST(a_journey_that_missed_its_window_counts_where_it_finished_and_breaks_no_run)
{
    struct rig *rig = rig_with_timeout(RULE("metric: p99, above: 1s, for: 20s"), HOUR);
    for (int64_t second = 0; second < 130; second++) {
        if (second == 105 || second == 115)
            give(rig, 2, 1, (second - 2) * NS_PER_S);
        rig_second(rig, second, 50);
    }
    assert_changes(rig, "fired slow 120; recovered slow 130; ");
    assert_int_equal(rig->latest.since_ns, AT(100));
    rig_free(rig);
}

TEST(a_late_maximum_fires_at_once_and_its_peak_is_told_as_it_moves)
{
    struct rig *rig = rig_with_timeout(RULE("metric: max, above: 1s, no_data: off"), HOUR);
    rig_reach(rig, 503);
    give(rig, 3, 1, 500 * NS_PER_S);
    assert_changes(rig, "fired slow 503; ");
    rig_reach(rig, 505);
    give(rig, 1, 1, 504 * NS_PER_S);
    assert_true(alert_is_firing(&rig->latest));
    assert_int_equal(rig->latest.peak_value, 504 * NS_PER_S);
    assert_int_equal(rig->latest.worst.count, 2);
    rig_free(rig);
}

TEST(a_pause_closes_no_window)
{
    struct rig *rig = rig_with_timeout(RULE("metric: p50, above: 100us, window: 1s"), 0);
    rig->is_pausing = true;
    give(rig, 0, 1, 200000);
    rig_reach(rig, 0);
    rig->is_pausing = false;
    give(rig, 0, 2, 50000);
    rig_reach(rig, 5);
    assert_changes(rig, "");
    rig_free(rig);

    rig = rig_with_timeout(RULE("metric: max, above: 100us"), 0);
    rig->is_pausing = true;
    give(rig, 0, 1, 200000);
    rig_reach(rig, 3);
    assert_changes(rig, "fired slow 1; ");
    rig_free(rig);
}

/* A hundred journeys a second for ten seconds, of which `lost` a second time out when the rate is `later`. */
static struct rig *lose(const char *items, size_t lost, size_t later)
{
    struct rig *rig = rig_with_timeout(items, HOUR);
    for (int64_t second = 0; second < HOUR + 30; second++) {
        if (second >= HOUR && second < HOUR + 10)
            give(rig, second - HOUR, lost, TIME_NONE);
        give(rig, second, second < 10 ? 100 - lost : second < 20 ? 1 : second >= HOUR ? later : 0, 5000);
        rig_reach(rig, second + 1);
    }
    return rig;
}

TEST(a_lost_share_is_of_the_journeys_that_started_together_however_traffic_has_changed)
{
    for (size_t later = 0; later <= MOST_JOURNEYS; later += MOST_JOURNEYS / 2) {
        struct rig *rig = lose(LOST("above: 2%, no_data: off"), 2, later);
        assert_changes(rig, "");
        rig_free(rig);
        rig = lose(LOST("above: 2%, no_data: off"), 3, later);
        assert_changes(rig, "fired gone 3610; recovered gone 3620; ");
        assert_string_equal(rig->latest.summary, "30 of 1000 journeys on trade were lost: 3%, above 2%");
        assert_int_equal(rig->latest.worst.items[0].start_ns, AT(0));
        rig_free(rig);
    }
}

TEST(no_data_does_not_wait_for_the_timeout)
{
    struct rig *rig = lose(LOST("above: 2%"), 0, 1);
    assert_changes(rig, "fired gone:no_data 80; recovered gone:no_data 3610; ");
    rig_free(rig);
}

TEST(active_hours_apply_to_when_lost_journeys_started)
{
    struct rig *rig = lose(LOST("above: 2%, no_data: off, active: {hours: 00:00-00:30}"), 3, 1);
    assert_changes(rig, "fired gone 3610; recovered gone 3620; ");
    rig_free(rig);
    rig = lose(LOST("above: 2%, no_data: off, active: {hours: 00:30-02:00}"), 3, 1);
    assert_changes(rig, "");
    rig_free(rig);
}

TEST(losses_whose_fellows_the_rule_never_saw_make_no_share)
{
    struct rig *rig = rig_with_timeout(LOST("above: 2%, no_data: off"), HOUR);
    give(rig, 5 - HOUR, 1, TIME_NONE);
    rig_reach(rig, 30);
    alerts_finish(rig->alerts);
    assert_changes(rig, "");
    rig_free(rig);
}

TEST(at_the_end_journeys_that_are_not_due_can_raise_an_alert_but_end_none)
{
    struct rig *rig = rig_with_timeout(LOST("above: 2%, no_data: off"), HOUR);
    rig->reason = REASON_OWN_DROP;
    give(rig, 1, 1, TIME_NONE);
    give(rig, 1, 9, 5000);
    give(rig, 15, 100, 5000);
    rig_reach(rig, 30);
    alerts_finish(rig->alerts);
    assert_changes(rig, "fired gone 30; ");
    assert_int_equal(rig->latest.fired_value, 100000);
    rig_free(rig);
}

/* The losses of each second come at random times, up to three seconds after they are due. */
static void check_random_losses(uint64_t seed)
{
    enum { SECONDS = 60 };
    const int64_t timeout_s = 2 + (int64_t)random_below(&seed, 20), window_s = 1 + (int64_t)random_below(&seed, 5);
    char rule[128];
    snprintf(rule, sizeof rule, LOST("above: 10%%, no_data: off, window: %ds"), (int)window_s);
    struct rig *rig = rig_with_timeout(rule, timeout_s);
    size_t complete[SECONDS], lost[SECONDS], untold[SECONDS], window_lost = 0, window_all = 0;
    for (size_t i = 0; i < SECONDS; i++) {
        complete[i] = random_below(&seed, 3) ? random_below(&seed, 40) : 0;
        untold[i] = lost[i] = random_below(&seed, 2) ? random_below(&seed, 8) : 0;
    }
    struct buffer expected = {0};
    bool firing = false;
    for (int64_t now = 0; now < 2 * SECONDS; now++) {
        rig->health.paths->open_since_ns = 0;
        for (int64_t start = min_ns(now, SECONDS - 1); start >= 0; start--) {
            const int64_t overdue = now - start - timeout_s;
            const size_t count = overdue < 0 ? 0 : overdue < 3 ? random_below(&seed, untold[start] + 1) : untold[start];
            give(rig, start, count, TIME_NONE);
            if (untold[start] -= count)
                rig->health.paths->open_since_ns = AT(start);
        }
        give(rig, now, now < SECONDS ? complete[now] : 0, 5000);
        rig_reach(rig, now + 1);

        const int64_t due = now - timeout_s;
        window_lost += due >= 0 && due < SECONDS ? lost[due] : 0;
        window_all += due >= 0 && due < SECONDS ? lost[due] + complete[due] : 0;
        if ((now + 1) % window_s)
            continue;
        if (window_all && firing != (10 * window_lost > window_all))
            buffer_printf(&expected, "%s gone %d; ", (firing = !firing) ? "fired" : "recovered", (int)now + 1);
        window_lost = window_all = 0;
    }
    assert_changes(rig, buffer_text(&expected));
    buffer_free(&expected);
    rig_free(rig);
}

TEST(random_losses_agree_with_a_model)
{
    for (uint64_t seed = 0; seed < 50; seed++)
        check_random_losses(seed);
}

TEST(a_live_clock_that_steps_forward_and_back_raises_nothing_and_silence_still_does)
{
    struct rig *rig = rig_with_timeout(RULE("metric: p50, above: 100us") ", {name: quiet, metric: stale}", 0);
    alerts_go_live(rig->alerts);
    static const int64_t starts[] = {0, HOUR, 10};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        rig_reach(rig, starts[i]);
        for (int64_t second = starts[i]; second < starts[i] + 5; second++) {
            rig->health.streams[1].last_ns = AT(second + 1);
            rig_second(rig, second, 50);
        }
    }
    assert_changes(rig, "");
    for (int64_t second = 16; second < 90; second++)
        rig_reach(rig, second);
    assert_changes(rig, "fired quiet 18; fired slow:no_data 80; ");
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_journey_counts_in_its_own_window_while_that_is_open),
        cmocka_unit_test(a_journey_that_missed_its_window_counts_where_it_finished_and_breaks_no_run),
        cmocka_unit_test(a_late_maximum_fires_at_once_and_its_peak_is_told_as_it_moves),
        cmocka_unit_test(a_pause_closes_no_window),
        cmocka_unit_test(a_lost_share_is_of_the_journeys_that_started_together_however_traffic_has_changed),
        cmocka_unit_test(no_data_does_not_wait_for_the_timeout),
        cmocka_unit_test(active_hours_apply_to_when_lost_journeys_started),
        cmocka_unit_test(losses_whose_fellows_the_rule_never_saw_make_no_share),
        cmocka_unit_test(at_the_end_journeys_that_are_not_due_can_raise_an_alert_but_end_none),
        cmocka_unit_test(random_losses_agree_with_a_model),
        cmocka_unit_test(a_live_clock_that_steps_forward_and_back_raises_nothing_and_silence_still_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
