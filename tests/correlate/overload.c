/* An agent whose shard has stopped sheds in a counted way, takes the blame, and recovers. */
#include <malloc.h>

#include "app/runtime/live_agent.h"
#include "tests/correlate/engine_rig.h"

struct endless_source {
    struct source source;
    uint64_t number;
    uint8_t frames[PROCESSES][FRAME_ROOM];
};

static int receive(struct source *source, struct packet *packets, struct error *err __attribute__((unused)))
{
    struct endless_source *endless = (struct endless_source *)source;
    for (unsigned process = 0; process < PROCESSES; process++)
        packets[process] = rig_datagram(endless->frames[process], process, endless->number);
    endless->number++;
    return PROCESSES;
}

static void read_status(struct source *source __attribute__((unused)), struct source_status *status)
{
    *status = (struct source_status){.name = "endless", .error_ns = ERROR_UNKNOWN};
}

static void poll_for(struct live_agent *agent, int polls, bool correlating)
{
    for (int i = 0; i < polls; i++) {
        live_agent_poll(agent);
        if (correlating)
            engine_drain(agent->engine);
    }
}

/* Limit: rounds on their way */
TEST(overload_is_counted_and_ends)
{
    enum { CALM_POLLS = 2000, STUCK_POLLS = 150000 };
    struct rig *rig = rig_create(1, 1);
    struct endless_source endless = {{receive, read_status}};
    struct live_agent agent = {rig->engine};
    live_agent_add_queue(&agent, &(struct live_queue){&endless.source});
    poll_for(&agent, CALM_POLLS, true);
    poll_for(&agent, STUCK_POLLS, false);
    poll_for(&agent, CALM_POLLS, true);
    live_agent_finish(&agent);
    engine_drain(rig->engine);

    const struct stream_health *stream = &rig->totals.streams[0];
    const struct path_health *path = &rig->totals.paths[0];
    uint64_t journeys = endless.number * MARKS_A_DATAGRAM;
    assert_in_range(stream->feed.shed, 1, (uint64_t)STUCK_POLLS * PROCESSES * MARKS_A_DATAGRAM);
    assert_int_equal(stream->feed.messages + stream->feed.shed, journeys * PROCESSES);
    assert_int_equal(path->statuses[STATUS_COMPLETE], journeys - stream->feed.shed / PROCESSES);
    assert_int_equal(path->reasons[REASON_NO_REPLY], 0);
    assert_int_equal(stream->feed.missing + rig->incidents[INCIDENT_TAP_DATAGRAM_LOST] + path->counters.late, 0);
    assert_true(rig->incidents[INCIDENT_OWN_DROP]);
    rig_free(rig);
}

static size_t allocated_bytes(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

TEST(the_room_of_a_backlog_is_freed_once_it_is_over)
{
    struct rig *rig = rig_create(1, 1);
    struct endless_source endless = {{receive, read_status}};
    struct live_agent agent = {rig->engine};
    live_agent_add_queue(&agent, &(struct live_queue){&endless.source});
    poll_for(&agent, 2000, true);
    const size_t calm = allocated_bytes();
    poll_for(&agent, 20000, false);
    poll_for(&agent, 2000, true);
    const size_t peak = allocated_bytes(), goal = calm + (peak - calm) / 10;
    for (int turns = 0; turns < 6000 && allocated_bytes() > goal; turns++) {
        clock_sleep_ns(10 * NS_PER_MS);
        poll_for(&agent, 1, true);
    }
    const size_t after = allocated_bytes();
    live_agent_finish(&agent);
    engine_drain(rig->engine);
    rig_free(rig);
    if (peak == calm) /* a sanitizer has its own heap */
        skip();
    assert_in_range(after, 0, goal);
}

static void feed_datagrams(struct engine *engine, uint64_t first, uint64_t end)
{
    uint8_t frame[FRAME_ROOM];
    for (uint64_t number = first; number < end; number++) {
        struct packet packet = rig_datagram(frame, 0, number);
        engine_feed_and_drain(engine, &packet, 1);
    }
}

static struct source_look look_at(int64_t ms)
{
    return (struct source_look){NS_PER_S + ms * NS_PER_MS, NS_PER_S + ms * NS_PER_MS, TIME_NONE};
}

TEST(a_drop_that_shows_before_the_full_queue_is_read_takes_the_blame)
{
    struct rig *rig = rig_create(1, 1);
    struct receiver *receiver = engine_receiver(rig->engine, 0);
    struct source_status status = {.name = "port", .error_ns = ERROR_UNKNOWN};
    feed_datagrams(rig->engine, 0, 5);
    receiver_see_source(receiver, 0, &status, look_at(0));
    status.counters.dropped = 10;
    receiver_see_source(receiver, 0, &status, look_at(40));
    feed_datagrams(rig->engine, 5, 1000);
    receiver_see_source(receiver, 0, &status, look_at(80));
    feed_datagrams(rig->engine, 1010, 1020);
    engine_end_input(rig->engine, 0);
    engine_drain(rig->engine);

    assert_int_equal(rig->totals.streams[0].feed.own_missing, 10);
    assert_int_equal(rig->totals.streams[0].feed.missing, 0);
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overload_is_counted_and_ends),
        cmocka_unit_test(the_room_of_a_backlog_is_freed_once_it_is_over),
        cmocka_unit_test(a_drop_that_shows_before_the_full_queue_is_read_takes_the_blame)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
