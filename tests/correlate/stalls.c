/* Backlogs on several queues and agents, polled in any order, give what the same packets give in order of time. */
#include "app/runtime/live_agent.h"
#include "tests/correlate/engine_rig.h"

enum { DATAGRAMS = 3000 }; /* 0.6 s of each process: six times the lateness */

/* One process's datagrams, which all arrived some seconds ago. */
struct backlog {
    struct source source;
    unsigned process;
    size_t burst;
    uint64_t number, end, first_dropped, dropped;
    int64_t clock_ahead_ns; /* the stamps', of the marks' */
    uint8_t frames[LIVE_BURST][FRAME_ROOM];
};

static int receive(struct source *source, struct packet *packets, struct error *err __attribute__((unused)))
{
    struct backlog *backlog = (struct backlog *)source;
    size_t count = 0;
    for (; count < backlog->burst && backlog->number < backlog->end; count++) {
        backlog->number += backlog->number == backlog->first_dropped ? backlog->dropped : 0;
        packets[count] = rig_datagram(backlog->frames[count], backlog->process, backlog->number++);
        packets[count].time_ns += backlog->clock_ahead_ns;
        packets[count].stamp = STAMP_KERNEL;
        packets[count].source = backlog->process;
    }
    return count;
}

static void read_status(struct source *source, struct source_status *status)
{
    *status =
        (struct source_status){.error_ns = ERROR_UNKNOWN, .counters.dropped = ((struct backlog *)source)->dropped};
}

static void fill(struct backlog *backlogs, bool is_deep)
{
    static const size_t bursts[PROCESSES] = {LIVE_BURST, 1, 7};
    const int64_t ahead_ns = clock_utc_ns() - 5 * NS_PER_S - FIRST_NS;
    for (unsigned i = 0; i < PROCESSES; i++)
        backlogs[i] = (struct backlog){
            {receive, read_status, NULL, is_deep}, i, bursts[i], .end = DATAGRAMS, .clock_ahead_ns = ahead_ns};
}

/* Each agent, and the stages after them, stand still for long stretches. */
static struct rig *drain(struct backlog *backlogs, size_t agent_count, uint64_t seed)
{
    struct rig *rig = rig_create(agent_count, 1);
    struct agent_positions positions = {agent_count};
    struct live_agent agents[PROCESSES];
    for (size_t i = 0; i < agent_count; i++)
        agents[i] = (struct live_agent){rig->engine, i, .positions = &positions};
    for (size_t i = 0; i < PROCESSES; i++)
        live_agent_add_queue(&agents[i % agent_count], &(struct live_queue){&backlogs[i].source, i});
    for (bool is_done = false; !is_done;) {
        struct live_agent *agent = &agents[random_below(&seed, agent_count)];
        for (size_t polls = random_below(&seed, 2000); polls; polls--)
            live_agent_poll(agent);
        while (random_below(&seed, 2) && !engine_has_ended(rig->engine))
            engine_drain(rig->engine);
        is_done = true;
        for (size_t i = 0; i < PROCESSES; i++)
            is_done &= backlogs[i].number == backlogs[i].end && !live_agent_is_behind(&agents[i % agent_count]);
    }
    for (size_t i = 0; i < agent_count; i++)
        live_agent_finish(&agents[i]);
    engine_drain(rig->engine);
    return rig;
}

TEST(backlogs_give_the_journeys_of_no_stall)
{
    static struct backlog backlogs[PROCESSES];
    struct rig *in_order = rig_create(1, 1);
    for (uint64_t i = 0; i < DATAGRAMS * PROCESSES; i++) {
        struct packet packet = rig_datagram(backlogs->frames[0], i % PROCESSES, i / PROCESSES);
        engine_feed_and_drain(in_order->engine, &packet, 1);
    }
    engine_end_input(in_order->engine, 0);
    engine_drain(in_order->engine);
    assert_int_equal(in_order->totals.paths[0].statuses[STATUS_COMPLETE], DATAGRAMS * MARKS_A_DATAGRAM);

    for (uint64_t seed = 0; seed < 2 * PROCESSES; seed++) {
        fill(backlogs, seed % 2);
        struct rig *rig = drain(backlogs, 1 + seed / 2, seed);
        assert_int_equal(rig->journey_digest, in_order->journey_digest);
        assert_memory_equal(rig->incidents, in_order->incidents, sizeof rig->incidents);
        rig_free(rig);
    }
    rig_free(in_order);
}

TEST(what_a_full_queue_dropped_late_in_a_stall_is_our_own_loss)
{
    static struct backlog backlogs[PROCESSES];
    for (size_t agent_count = 1; agent_count <= PROCESSES; agent_count += 2) {
        fill(backlogs, true);
        backlogs[2].first_dropped = DATAGRAMS - 600;
        backlogs[2].dropped = 500;
        struct rig *rig = drain(backlogs, agent_count, 1);
        const struct path_health *path = &rig->totals.paths[0];
        assert_int_equal(path->statuses[STATUS_COMPLETE], (DATAGRAMS - 500) * MARKS_A_DATAGRAM);
        assert_int_equal(path->reasons[REASON_OWN_DROP], 500 * MARKS_A_DATAGRAM);
        assert_int_equal(rig->totals.streams[0].feed.missing, 0);
        rig_free(rig);
    }
}

TEST(a_busy_queue_with_a_wrong_clock_starves_no_other)
{
    static struct backlog backlogs[PROCESSES];
    for (int64_t hours = -1; hours <= 1; hours += 2) {
        fill(backlogs, true);
        backlogs[0].clock_ahead_ns += hours * 3600 * NS_PER_S;
        backlogs[0].end = UINT64_MAX;
        backlogs[1].end = 10;
        struct queue_merge merge = {0};
        for (size_t i = 0; i < 2; i++)
            merge_add_queue(&merge, &(struct live_queue){&backlogs[i].source, i});
        size_t taken[2] = {0};
        for (int turn = 0; turn < 100; turn++) {
            merge_receive(&merge);
            for (struct packet_run run; merge_next(&merge, INT64_MAX, &run); merge_take(&merge, &run, run.count))
                taken[run.from->queue.index] += run.count;
        }
        assert_in_range(taken[0], 50 * LIVE_BURST, 100 * LIVE_BURST);
        assert_int_equal(taken[1], 10);
        merge_free(&merge);
    }
}

TEST(a_hold_keeps_every_queue_moving_and_gives_its_packets_in_order)
{
    static struct backlog backlogs[PROCESSES];
    for (int is_deep = 0; is_deep < 2; is_deep++) {
        fill(backlogs, is_deep);
        struct queue_merge merge = {0};
        for (size_t i = 0; i < PROCESSES; i++)
            merge_add_queue(&merge, &(struct live_queue){&backlogs[i].source, i});
        while (merge_hold(&merge))
            continue;
        size_t taken[PROCESSES] = {0};
        for (size_t i = 0; i < PROCESSES; i++)
            assert_int_equal(backlogs[i].number, DATAGRAMS);
        merge.is_ending = true;
        for (struct packet_run run; merge_next(&merge, INT64_MAX, &run); merge_take(&merge, &run, run.count)) {
            for (const struct packet *packet = run.packets; packet < run.packets + run.count; packet++) {
                const struct packet wanted = rig_datagram(backlogs->frames[0], packet->source, taken[packet->source]++);
                assert_memory_equal(packet->data, wanted.data, wanted.length);
            }
        }
        assert_int_equal(taken[0] + taken[1] + taken[2], PROCESSES * DATAGRAMS);
        merge_free(&merge);
    }
}

TEST(a_hold_leaves_packets_in_the_source_once_it_has_512_mib)
{
    static struct backlog backlogs[PROCESSES];
    fill(backlogs, false);
    backlogs->end = UINT64_MAX;
    struct queue_merge merge = {0};
    merge_add_queue(&merge, &(struct live_queue){&backlogs->source});
    while (merge_hold(&merge))
        continue;
    assert_in_range(merge.queues.items->copied_bytes, 512 << 20, 513 << 20);
    merge_free(&merge);
}

TEST(a_block_that_is_handed_over_after_the_end_gives_what_came_before_it)
{
    static struct backlog backlogs[PROCESSES];
    fill(backlogs, true);
    backlogs->end = 0;
    struct queue_merge merge = {0};
    merge_add_queue(&merge, &(struct live_queue){&backlogs->source});
    merge_receive(&merge);
    merge_receive(&merge);
    /* Both the end and the packets lie before the time at which the queue was found empty. */
    const int64_t first_ns = merge.now_ns - 100 * NS_PER_MS;
    backlogs->clock_ahead_ns = first_ns + merge.utc_ahead_ns - FIRST_NS;
    merge.ends_ns = first_ns + 10 * MARKS_A_DATAGRAM * MARK_GAP_NS;
    backlogs->end = 30;
    merge_receive(&merge);
    struct packet_run run;
    assert_true(merge_next(&merge, INT64_MAX, &run));
    assert_int_equal(run.count, 10);
    merge_free(&merge);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backlogs_give_the_journeys_of_no_stall),
        cmocka_unit_test(what_a_full_queue_dropped_late_in_a_stall_is_our_own_loss),
        cmocka_unit_test(a_block_that_is_handed_over_after_the_end_gives_what_came_before_it),
        cmocka_unit_test(a_busy_queue_with_a_wrong_clock_starves_no_other),
        cmocka_unit_test(a_hold_keeps_every_queue_moving_and_gives_its_packets_in_order),
        cmocka_unit_test(a_hold_leaves_packets_in_the_source_once_it_has_512_mib)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
