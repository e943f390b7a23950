/* Rules on feeds, clocks, senders and the appliance itself. */
#include "tests/unit/alert_rig.h"

enum { FEED = 1 };

TEST(a_gap_fires_at_once_and_a_clean_window_resolves_it)
{
    struct rig *rig = rig_create("{name: gap, metric: gaps}", NULL);
    rig_reach(rig, 1);
    rig->health.streams[FEED].feed.gaps = 2;
    for (int64_t second = 2; second < 30; second++)
        rig_reach(rig, second);
    assert_changes(rig, "fired gap 2; recovered gap 20; ");
    assert_string_equal(rig->latest.summary, "2 gaps on feed within 10s");
    rig_free(rig);
}

TEST(a_line_is_judged_apart_from_the_arbitrated_feed)
{
    struct rig *rig = rig_create("{name: both, metric: missing}, {name: a, metric: missing, stream: feed, line: a},"
                                 "{name: b, metric: missing, stream: feed, line: b, above: 4}",
                                 NULL);
    rig->health.streams[FEED].lines[1].counters.missing = 4;
    rig_reach(rig, 1);
    rig->health.streams[FEED].lines[1].counters.missing = 5;
    rig_reach(rig, 2);
    assert_changes(rig, "fired b 2; ");
    assert_string_equal(rig->latest.subject, "feed/b");
    rig_free(rig);
}

TEST(counts_do_not_carry_into_the_next_window)
{
    struct rig *rig = rig_create("{name: burst, metric: microbursts, above: 2, window: 2s}", NULL);
    for (int64_t second = 1; second <= 10; second++) {
        rig->health.streams[FEED].feed.microbursts += second == 10 ? 2 : 1;
        rig_reach(rig, second);
    }
    assert_changes(rig, "fired burst 10; ");
    rig_free(rig);
}

TEST(a_rule_added_by_a_reload_ignores_old_counts)
{
    struct rig *rig = rig_create("", NULL);
    rig->health.streams[FEED].feed.gaps = 9;
    rig_reach(rig, 1);
    struct alert_rules *rules = rules_from("{name: gap, metric: gaps}");
    alerts_reload(rig->alerts, rules, &rig->health);
    free(rules);
    rig_reach(rig, 2);
    rig->health.streams[FEED].feed.gaps++;
    rig_reach(rig, 3);
    assert_changes(rig, "fired gap 3; ");
    assert_int_equal(rig->latest.fired_value, 1);
    rig_free(rig);
}

TEST(each_place_that_drops_has_its_own_alert)
{
    struct rig *rig = rig_create("{name: drop, metric: drops}", NULL);
    rig->health.streams[FEED].feed.shed = 3;
    rig_reach(rig, 1);
    assert_string_equal(rig->latest.subject, "stream/feed");
    rig->health.paths[0].counters.evicted = 1;
    rig_reach(rig, 2);
    assert_string_equal(rig->latest.summary, "1 drop on path/trade within 10s");
    rig->health.packets.shed_packets = 7;
    rig_reach(rig, 3);
    assert_string_equal(rig->latest.summary, "7 drops on decoding within 10s");
    assert_changes(rig, "fired drop 1; fired drop 2; fired drop 3; ");
    rig_free(rig);
}

TEST(forgetting_what_tells_copies_is_a_drop_and_an_unlisted_channel_is_not)
{
    struct rig *rig = rig_create("{name: drop, metric: drops}", NULL);
    rig->health.streams[FEED].feed.unlisted_channels = rig->health.streams[FEED].feed.evicted_channels = 5;
    rig_reach(rig, 1);
    rig->health.streams[FEED].feed.forgotten_contents = 2;
    rig_reach(rig, 2);
    assert_string_equal(rig->latest.summary, "2 drops on stream/feed within 10s");
    assert_changes(rig, "fired drop 2; ");
    rig_free(rig);
}

TEST(a_stale_feed_fires_until_it_speaks)
{
    struct rig *rig = rig_create("{name: quiet, metric: stale}", NULL);
    for (int64_t second = 1; second < 10; second++) {
        rig->health.streams[FEED].last_ns = AT(second < 8 ? 1 : second);
        rig_reach(rig, second);
    }
    assert_changes(rig, "fired quiet 4; recovered quiet 8; ");
    assert_string_equal(rig->latest.summary, "The stream feed has been silent for 3s, above 2s");
    rig_free(rig);
}

TEST(a_silence_between_two_healths_is_seen)
{
    struct rig *rig = rig_create("{name: quiet, metric: stale}", NULL);
    rig->health.streams[FEED].last_ns = AT(1);
    rig_reach(rig, 1);
    rig->sink.incident(rig->sink.context,
                       &(struct incident){.kind = INCIDENT_STALE, .stream = FEED, .begin_ns = AT(1), .end_ns = AT(60)});
    rig->health.streams[FEED].last_ns = AT(61);
    rig_reach(rig, 61);
    assert_changes(rig, "fired quiet 60; recovered quiet 61; ");
    assert_int_equal(rig->latest.fired_value, 59 * NS_PER_S);
    rig_free(rig);
}

TEST(a_channels_silence_and_a_summary_of_short_ones_are_not_the_streams)
{
    struct rig *rig = rig_create("{name: quiet, metric: stale}", NULL);
    rig->health.streams[FEED].last_ns = AT(1);
    rig_reach(rig, 1);
    struct incident of_channel = {.kind = INCIDENT_STALE, .stream = FEED, .begin_ns = AT(1), .end_ns = AT(60)};
    struct incident summary = of_channel;
    strcpy(of_channel.channel, "310");
    summary.summarised = 20;
    rig->sink.incident(rig->sink.context, &of_channel);
    rig->sink.incident(rig->sink.context, &summary);
    rig->health.streams[FEED].last_ns = AT(61);
    rig_reach(rig, 61);
    assert_changes(rig, "");
    rig_free(rig);
}

TEST(every_sender_is_judged_and_finished_ones_give_up_their_room)
{
    enum { ROUNDS = 4 };
    struct rig *rig = rig_create("{name: mute, metric: silent_sender, above: 2s}", NULL);
    rig->health.sender_count = MAX_SENDERS;
    for (int round = 1; round <= ROUNDS; round++) {
        for (int i = 0; i < MAX_SENDERS; i++) {
            struct sender_health *sender = &rig->health.senders[i];
            *sender = (struct sender_health){.host = "h", .ended = round < ROUNDS, .last_heard_ns = AT(round)};
            snprintf(sender->process, NAME_BYTES, "%d-%d", round, i);
        }
        rig_reach(rig, round);
    }
    rig_reach(rig, ROUNDS + 3);
    assert_int_equal(alerts_counters(rig->alerts).fired, MAX_SENDERS);
    assert_int_equal(alerts_counters(rig->alerts).unwatched, 0);
    rig_free(rig);
}

TEST(a_clock_fault_fires_for_its_host)
{
    struct rig *rig = rig_create("{name: clock, metric: clock_fault}", NULL);
    rig->health.clock_count = 2;
    rig->health.clocks[0] = (struct clock_health){.host = "good"};
    rig->health.clocks[1] = (struct clock_health){.host = "bad", .fault = true, .faults = 1};
    rig_reach(rig, 1);
    rig_reach(rig, 2);
    rig->health.clocks[1].fault = false;
    rig_reach(rig, 3);
    assert_changes(rig, "fired clock 1; recovered clock 3; ");
    assert_string_equal(rig->latest.subject, "bad");
    rig_free(rig);
}

TEST(a_restart_ends_the_alert_of_a_silent_sender)
{
    struct rig *rig = rig_create("{name: mute, metric: silent_sender, above: 3s}", NULL);
    rig->health.sender_count = 1;
    rig->health.senders[0] = (struct sender_health){.host = "h", .process = "p", .run = 1, .last_heard_ns = AT(1)};
    for (int64_t second = 1; second < 9; second++)
        rig_reach(rig, second);
    rig->health.senders[rig->health.sender_count++] =
        (struct sender_health){.host = "h", .process = "p", .run = 2, .last_heard_ns = AT(9)};
    rig_reach(rig, 9);
    assert_changes(rig, "fired mute 5; recovered mute 9; ");
    rig_free(rig);
}

TEST(a_sender_named_in_full_is_missed_though_it_never_spoke)
{
    struct rig *rig = rig_create("{name: mute, metric: silent_sender, host: h, process: p}", NULL);
    for (int64_t second = 1; second < 9; second++)
        rig_reach(rig, second);
    assert_changes(rig, "fired mute 7; ");
    rig_free(rig);
}

TEST(a_process_that_has_exited_is_missed_only_if_named_in_full)
{
    struct rig *rig = rig_create(
        "{name: any, metric: silent_sender}, {name: named, metric: silent_sender, host: h, process: p}", NULL);
    rig->health.sender_count = 1;
    rig->health.senders[0] = (struct sender_health){.host = "h", .process = "p", .ended = true, .last_heard_ns = AT(1)};
    for (int64_t second = 1; second < 9; second++)
        rig_reach(rig, second);
    assert_changes(rig, "fired named 7; ");
    rig_free(rig);
}

TEST(a_polled_condition_fires_once_and_is_no_rule)
{
    struct rig *rig = rig_create("", NULL);
    alerts_clear(rig->alerts, "spool_full", AT(0));
    alerts_raise(rig->alerts, "spool_full", "full", AT(1));
    alerts_raise(rig->alerts, "spool_full", "full", AT(2));
    alerts_clear(rig->alerts, "spool_full", AT(3));
    alerts_clear(rig->alerts, "spool_full", AT(4));
    assert_changes(rig, "fired spool_full 1; recovered spool_full 3; ");
    assert_false(alerts_any_fired(rig->alerts));
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gap_fires_at_once_and_a_clean_window_resolves_it),
        cmocka_unit_test(a_line_is_judged_apart_from_the_arbitrated_feed),
        cmocka_unit_test(counts_do_not_carry_into_the_next_window),
        cmocka_unit_test(a_rule_added_by_a_reload_ignores_old_counts),
        cmocka_unit_test(each_place_that_drops_has_its_own_alert),
        cmocka_unit_test(forgetting_what_tells_copies_is_a_drop_and_an_unlisted_channel_is_not),
        cmocka_unit_test(a_stale_feed_fires_until_it_speaks),
        cmocka_unit_test(a_silence_between_two_healths_is_seen),
        cmocka_unit_test(a_channels_silence_and_a_summary_of_short_ones_are_not_the_streams),
        cmocka_unit_test(every_sender_is_judged_and_finished_ones_give_up_their_room),
        cmocka_unit_test(a_clock_fault_fires_for_its_host),
        cmocka_unit_test(a_restart_ends_the_alert_of_a_silent_sender),
        cmocka_unit_test(a_sender_named_in_full_is_missed_though_it_never_spoke),
        cmocka_unit_test(a_process_that_has_exited_is_missed_only_if_named_in_full),
        cmocka_unit_test(a_polled_condition_fires_once_and_is_no_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
