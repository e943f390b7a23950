/* Several receivers, shards and the results on their own threads give what one gives. Also under ThreadSanitizer. */
#include <pthread.h>
#include <sched.h>

#include "tests/correlate/engine_rig.h"

enum { DATAGRAMS = 3000, FIRST_DATAGRAMS = 8, SHARDS = 2 };

static void feed(struct engine *engine, size_t agent, unsigned process, uint64_t number)
{
    uint64_t seed = number * PROCESSES + process;
    uint8_t frame[FRAME_ROOM];
    struct packet packet = rig_datagram(frame, process, number);
    uint64_t luck = number < FIRST_DATAGRAMS ? 2 : random_below(&seed, 100);
    for (int copies = luck == 0 ? 0 : luck == 1 ? 2 : 1; copies; copies--)
        engine_feed(engine, agent, &packet, 1);
}

static struct rig *run_on_one_thread(void)
{
    struct rig *rig = rig_create(1, 1);
    for (uint64_t number = 0; number < DATAGRAMS; number++) {
        for (unsigned process = 0; process < PROCESSES; process++)
            feed(rig->engine, 0, process, number);
        assert_true(engine_hand_over(rig->engine, 0));
        engine_drain(rig->engine);
    }
    engine_end_input(rig->engine, 0);
    engine_drain(rig->engine);
    assert_true(engine_has_ended(rig->engine));
    return rig;
}

struct worker {
    struct engine *engine;
    size_t index;
    pthread_t thread;
};

static void *run_agent(void *context)
{
    const struct worker *worker = context;
    for (uint64_t number = FIRST_DATAGRAMS; number < DATAGRAMS; number++) {
        feed(worker->engine, worker->index, worker->index, number);
        while (number % (5 + 4 * worker->index) == 0 && !engine_hand_over(worker->engine, worker->index))
            if (!engine_poll_agent(worker->engine, worker->index))
                sched_yield();
    }
    engine_end_input(worker->engine, worker->index);
    while (!engine_has_ended(worker->engine))
        if (!engine_poll_agent(worker->engine, worker->index))
            clock_sleep_ns(20 * NS_PER_US);
    return NULL;
}

static void *run_shard(void *context)
{
    const struct worker *worker = context;
    while (!engine_has_ended(worker->engine))
        if (!engine_poll_shard(worker->engine, worker->index))
            clock_sleep_ns(20 * NS_PER_US);
    return NULL;
}

static struct rig *run_on_many_threads(void)
{
    struct rig *rig = rig_create(PROCESSES, SHARDS);
    /* As live, where real time sees to it, no agent starts after the others have run far ahead. */
    for (unsigned agent = 0; agent < PROCESSES; agent++) {
        for (uint64_t number = 0; number < FIRST_DATAGRAMS; number++)
            feed(rig->engine, agent, agent, number);
        assert_true(engine_hand_over(rig->engine, agent));
    }
    engine_drain(rig->engine);
    struct worker workers[PROCESSES + SHARDS];
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        workers[i] = (struct worker){rig->engine, i < PROCESSES ? i : i - PROCESSES};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, i < PROCESSES ? run_agent : run_shard, &workers[i]),
                         0);
    }
    while (!engine_has_ended(rig->engine))
        if (!engine_poll_results(rig->engine))
            clock_sleep_ns(20 * NS_PER_US);
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        pthread_join(workers[i].thread, NULL);
    return rig;
}

TEST(many_threads_give_the_same_results)
{
    struct rig *one = run_on_one_thread(), *many = run_on_many_threads();
    assert_int_equal(one->journey_digest, many->journey_digest);
    assert_int_equal(one->intervals, many->intervals);
    assert_memory_equal(&one->totals.streams[0].feed, &many->totals.streams[0].feed,
                        offsetof(struct feed_counters, stale_periods));
    for (size_t i = 0; i < one->paths.count; i++) {
        const struct path_health *a = &one->totals.paths[i], *b = &many->totals.paths[i];
        assert_true(a->statuses[STATUS_COMPLETE] && a->statuses[STATUS_LOST] && a->counters.orphans);
        assert_int_equal(a->counters.late, 0);
        assert_memory_equal(&a->counters, &b->counters, sizeof a->counters);
        for (size_t hop = 0; hop < one->paths.items[i].step_count; hop++)
            assert_memory_equal(&a->hops[hop].latency, &b->hops[hop].latency, sizeof a->hops[hop].latency);
    }
    rig_free(one);
    rig_free(many);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(many_threads_give_the_same_results)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
