/* Rules on a path. */
#include "tests/unit/alert_rig.h"

#define RULE(keys) "{name: slow, path: trade, " keys "}"

TEST(an_alert_neither_flaps_nor_resolves_by_going_quiet)
{
    struct rig *rig = rig_create(RULE("metric: p99, above: 100us, clear: 80us, window: 10s"), NULL);
    rig_second(rig, 0, 120);
    rig_second(rig, 10, 99);
    rig_second(rig, 20, 101);
    for (int64_t second = 22; second <= 630; second++)
        rig_reach(rig, second);
    assert_changes(rig, "fired slow 10; fired slow:no_data 90; ");
    rig_second(rig, 630, 70);
    rig_reach(rig, 640);
    assert_changes(rig, "recovered slow:no_data 640; recovered slow 640; ");
    assert_int_equal(rig->latest.fired_value, 120000);
    assert_int_equal(rig->latest.last_value, 70000);
    assert_int_equal(alerts_counters(rig->alerts).fired, 1);
    rig_free(rig);
}

TEST(no_data_counts_from_the_start_of_an_appliance_that_hears_nothing)
{
    struct rig *rig = rig_create(RULE("metric: p99, above: 100us"), NULL);
    for (rig->health.time_ns = AT(0); rig->health.time_ns < AT(70); rig->health.time_ns += NS_PER_S)
        rig->sink.health(rig->sink.context, &rig->health, 0);
    rig_second(rig, 69, 50);
    assert_changes(rig, "fired slow:no_data 60; recovered slow:no_data 70; ");
    rig_free(rig);
}

TEST(the_limit_itself_does_not_fire_and_the_clear_level_itself_resolves)
{
    struct rig *rig = rig_create(RULE("metric: max, above: 100us, clear: 80us, window: 1s"), NULL);
    const int64_t totals_ns[] = {100000, 100001, 80001, 80000};
    for (int64_t second = 0; second < 4; second++)
        rig_journeys(rig, second, &totals_ns[second], 1);
    assert_changes(rig, "fired slow 2; recovered slow 4; ");
    rig_free(rig);
}

TEST(a_maximum_fires_before_its_window_ends)
{
    struct rig *rig = rig_create(RULE("metric: max, above: 100us, window: 1m"), NULL);
    rig_second(rig, 3, 200);
    assert_changes(rig, "fired slow 4; ");
    rig_free(rig);
}

TEST(for_needs_an_unbroken_run)
{
    struct rig *rig = rig_create(RULE("metric: p50, above: 100us, window: 1s, for: 3s"), NULL);
    const int64_t totals_us[] = {150, 150, 50, 150, 190, 150};
    for (int64_t second = 0; second < 6; second++)
        rig_second(rig, second, totals_us[second]);
    assert_changes(rig, "fired slow 6; ");
    assert_int_equal(rig->latest.since_ns, AT(3));
    assert_int_equal(rig->latest.peak_value, 190000);
    assert_int_equal(rig->latest.worst.count, 3);
    rig_free(rig);
}

TEST(a_thin_window_neither_fires_nor_resolves)
{
    struct rig *rig = rig_create(RULE("metric: p50, above: 100us, window: 1s, min_samples: 2, no_data: off"), NULL);
    rig_second(rig, 0, 500);
    rig_journeys(rig, 1, (int64_t[]){500000, 500000}, 2);
    rig_second(rig, 2, 5);
    rig_reach(rig, 1000);
    assert_changes(rig, "fired slow 2; ");
    rig_free(rig);
}

TEST(a_rule_on_a_hop_sees_only_that_hop)
{
    struct rig *rig = rig_create("{name: first, path: trade, to: mid, metric: max, above: 1us},"
                                 "{name: second, path: trade, from: mid, metric: max, above: 1us}",
                                 NULL);
    rig_second(rig, 0, 36);
    assert_changes(rig, "fired second 1; ");
    assert_string_equal(rig->latest.summary, "max from mid to out on trade is 35us, above 1us");
    rig_free(rig);
}

TEST(an_alert_keeps_its_five_worst_journeys)
{
    struct rig *rig = rig_create(RULE("metric: p50, above: 10us, window: 2s"), NULL);
    rig_journeys(rig, 0, (int64_t[]){11000, 90000, 5000, 30000}, 4);
    rig_journeys(rig, 1, (int64_t[]){70000, 20000, 80000}, 3);
    assert_int_equal(rig->latest.worst.count, 5);
    for (size_t i = 0; i < 5; i++)
        assert_int_equal(rig->latest.worst.items[i].id[0], "16435"[i]);
    assert_int_equal(rig->latest.worst.items[0].end_ns, AT(0) + 1 + 90000);
    rig_free(rig);
}

TEST(a_ratio_is_to_the_median_of_earlier_windows)
{
    struct rig *rig = rig_create(RULE("metric: max, above: 2x, baseline: 10s, window: 1s"), NULL);
    const int64_t totals_us[] = {10, 900, 10, 10, 10, 20, 25, 10};
    for (int64_t second = 0; second < 8; second++)
        rig_second(rig, second, totals_us[second]);
    assert_changes(rig, "fired slow 7; recovered slow 8; ");
    assert_string_equal(rig->latest.summary,
                        "max from in to out on trade is 25us, 2.5x its baseline of 10us, above 2x");
    rig_free(rig);
}

TEST(the_lost_share_names_the_lost_journeys)
{
    struct rig *rig = rig_create(RULE("metric: lost, above: 25%, window: 1s"), NULL);
    rig_journeys(rig, 0, (int64_t[]){5000, 5000, 5000, TIME_NONE}, 4);
    rig_journeys(rig, 1, (int64_t[]){5000, TIME_NONE, 5000}, 3);
    assert_changes(rig, "fired slow 2; ");
    assert_string_equal(rig->latest.summary, "1 of 3 journeys on trade were lost: 33.3334%, above 25%");
    assert_int_equal(rig->latest.worst.count, 1);
    assert_int_equal(rig->latest.worst.items[0].id[0], '5');
    rig_free(rig);
}

TEST(journeys_that_the_end_of_a_capture_cut_off_are_on_neither_side_of_the_lost_share)
{
    struct rig *rig = rig_create("{name: gone, path: trade, metric: lost, above: 40%}", NULL);
    rig->reason = REASON_CLOCK_FAULT;
    rig_journeys(rig, 0, (int64_t[]){5000, TIME_NONE}, 2);
    rig->reason = REASON_CAPTURE_ENDED;
    rig_journeys(rig, 1, (int64_t[]){TIME_NONE, TIME_NONE, TIME_NONE}, 3);
    alerts_finish(rig->alerts);
    assert_string_equal(rig->latest.summary, "1 of 2 journeys on trade were lost: 50%, above 40%");
    assert_int_equal(rig->latest.worst.count, 1);
    rig_free(rig);
}

TEST(the_end_of_a_capture_judges_its_last_window)
{
    struct rig *rig = rig_create(RULE("metric: p99, above: 100us, window: 1h"), NULL);
    rig_second(rig, 5, 200);
    assert_false(alerts_any_fired(rig->alerts));
    alerts_finish(rig->alerts);
    assert_true(alerts_any_fired(rig->alerts));
    rig_free(rig);
}

TEST(active_hours_follow_their_zone)
{
    enum { OPEN = (14 * 60 + 30) * 60, CLOSE = 21 * 3600 };
    struct rig *rig = rig_create(
        RULE("metric: max, above: 100us, window: 1s, active: {hours: 09:30-16:00, zone: America/New_York}"), NULL);
    rig_second(rig, OPEN - 1, 200);
    assert_changes(rig, "");
    rig_second(rig, OPEN, 200);
    rig_reach(rig, CLOSE + 3600);
    assert_changes(rig,
                   "fired slow 52201; fired slow:no_data 52261; inactive slow:no_data 75600; inactive slow 75600; ");
    rig_free(rig);
}

TEST(a_reload_keeps_unchanged_rules_and_ends_the_alerts_of_others)
{
#define KEPT "{name: kept, path: trade, metric: max, above: 10us, active: {days: mon, zone: Europe/London}}"
    struct rig *rig = rig_create(RULE("metric: max, above: 10us") "," KEPT, NULL);
    rig_second(rig, 0, 50);
    assert_changes(rig, "fired slow 1; fired kept 1; ");
    struct alert_rules *rules = rules_from(KEPT "," RULE("metric: max, above: 20us"));
    alerts_reload(rig->alerts, rules, &rig->health);
    free(rules);
    rig_second(rig, 1, 50);
    alerts_stop(rig->alerts);
    assert_changes(rig, "rule_changed slow 1; fired slow 2; stopped kept 2; stopped slow 2; ");
    rig_free(rig);
}

TEST(a_clock_set_back_does_not_stall_the_rule)
{
    struct rig *rig = rig_create(RULE("metric: p50, above: 100us, window: 1s"), NULL);
    rig_second(rig, 5000, 200);
    rig_reach(rig, 0);
    rig_second(rig, 0, 50);
    rig_second(rig, 1, 200);
    assert_changes(rig, "fired slow 5001; recovered slow 5001; fired slow 2; ");
    rig_free(rig);
}

TEST(the_history_is_bounded_and_counts_what_it_forgets)
{
    struct rig *rig = rig_create(RULE("metric: max, above: 100us, window: 1s"), NULL);
    for (int64_t second = 0; second < 2 * (ALERT_HISTORY + 7); second++)
        rig_second(rig, second, second % 2 ? 50 : 200);
    size_t count;
    struct alert *list = alerts_list(rig->alerts, SIZE_MAX, &count);
    assert_int_equal(count, ALERT_HISTORY);
    assert_int_equal(list[0].id, rig->latest.id);
    assert_int_equal(list[count - 1].fired_ns, AT(15));
    assert_int_equal(alerts_counters(rig->alerts).forgotten, 7);
    free(list);
    rig_free(rig);
}

/* Beside a plain model, with a health after every second or none at all, as in a capture with long silences. */
static void check_random_run(uint64_t seed)
{
    int64_t window_s = 1 + (int64_t)random_below(&seed, 4), needed = 1 + (int64_t)random_below(&seed, 3), run = 0;
    bool every_second = random_below(&seed, 2), firing = false;
    char rule[200];
    snprintf(rule, sizeof rule, RULE("metric: p99, above: 100us, clear: 80us, no_data: off, window: %ds, for: %ds"),
             (int)window_s, (int)(needed * window_s));
    struct rig *rig = rig_create(rule, NULL);
    struct buffer expected = {0};
    rig_reach(rig, 0);
    for (int64_t end = window_s; end <= 60 * window_s; end += window_s) {
        int64_t worst_us = 0;
        for (int64_t second = end - window_s; second < end; second++) {
            int64_t total_us = random_below(&seed, 3) ? 55 + 10 * (int64_t)random_below(&seed, 7) : 0;
            worst_us = max_ns(worst_us, total_us);
            if (total_us)
                rig_journeys(rig, second, &(int64_t){total_us * NS_PER_US}, 1);
            if (every_second)
                rig_reach(rig, second + 1);
        }
        run = !worst_us ? run : worst_us > 100 && !firing ? run + 1 : 0;
        if (firing ? worst_us && worst_us <= 80 : run == needed) {
            firing = !firing;
            buffer_printf(&expected, "%s slow %d; ", firing ? "fired" : "recovered", (int)end);
        }
    }
    rig_reach(rig, 60 * window_s);
    assert_changes(rig, buffer_text(&expected));
    buffer_free(&expected);
    rig_free(rig);
}

TEST(random_runs_agree_with_a_model)
{
    for (uint64_t seed = 0; seed < 100; seed++)
        check_random_run(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_alert_neither_flaps_nor_resolves_by_going_quiet),
        cmocka_unit_test(no_data_counts_from_the_start_of_an_appliance_that_hears_nothing),
        cmocka_unit_test(the_limit_itself_does_not_fire_and_the_clear_level_itself_resolves),
        cmocka_unit_test(a_maximum_fires_before_its_window_ends),
        cmocka_unit_test(for_needs_an_unbroken_run),
        cmocka_unit_test(a_thin_window_neither_fires_nor_resolves),
        cmocka_unit_test(a_rule_on_a_hop_sees_only_that_hop),
        cmocka_unit_test(an_alert_keeps_its_five_worst_journeys),
        cmocka_unit_test(a_ratio_is_to_the_median_of_earlier_windows),
        cmocka_unit_test(the_lost_share_names_the_lost_journeys),
        cmocka_unit_test(journeys_that_the_end_of_a_capture_cut_off_are_on_neither_side_of_the_lost_share),
        cmocka_unit_test(the_end_of_a_capture_judges_its_last_window),
        cmocka_unit_test(active_hours_follow_their_zone),
        cmocka_unit_test(a_reload_keeps_unchanged_rules_and_ends_the_alerts_of_others),
        cmocka_unit_test(a_clock_set_back_does_not_stall_the_rule),
        cmocka_unit_test(the_history_is_bounded_and_counts_what_it_forgets),
        cmocka_unit_test(random_runs_agree_with_a_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
