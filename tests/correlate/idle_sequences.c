/* A sequence that has fallen silent gives back its memory, and still knows where it was. */
#include "correlate/feeds/sequences.h"
#include "tests/support/unit.h"

static enum fate take(struct sequences *sequences, struct feed *feed, uint64_t key, uint64_t number, int64_t time_ns)
{
    struct numbers numbers = {number, number + 1, number, time_ns, time_ns, time_ns};
    struct sequence *sequence = sequences_find(sequences, key);
    struct verdicts verdicts = {0};
    sequence_take(sequences, sequence ? sequence : sequences_add(sequences, key, feed, &numbers), &numbers, &verdicts);
    enum fate fate = verdicts.list.items[0].fate;
    free(verdicts.list.items);
    return fate;
}

TEST(only_the_silent_give_back_their_memory)
{
    enum { ENDED = 1, BUSY, SECONDS = 30 };
    struct feed_context context = {.lateness_ns = NS_PER_S};
    struct feed feed = {&context, &(struct stream_settings){.line_count = 1}};
    struct sequences sequences;
    sequences_init(&sequences);
    for (int number = 1; number <= 1000; number++)
        take(&sequences, &feed, ENDED, number, number);
    for (int second = 1; second <= SECONDS; second++) {
        assert_int_equal(take(&sequences, &feed, BUSY, second, second * NS_PER_S), FATE_FRESH);
        sequences_sweep(&sequences, second * NS_PER_S);
        assert_int_equal(take(&sequences, &feed, BUSY, second, second * NS_PER_S + 1), FATE_COPY);
    }
    assert_int_equal(sequences_find(&sequences, ENDED)->current.sightings.all.capacity, 0);

    assert_int_equal(take(&sequences, &feed, ENDED, 1001, SECONDS * NS_PER_S), FATE_FRESH);
    assert_int_equal(take(&sequences, &feed, ENDED, 1001, SECONDS * NS_PER_S), FATE_COPY);
    sequences_settle(&sequences, SECONDS * NS_PER_S);
    assert_int_equal(feed.counters.gaps + feed.counters.restarts, 0);
    sequences_free(&sequences);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_silent_give_back_their_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
