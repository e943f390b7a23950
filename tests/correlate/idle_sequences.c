/* A sequence that has fallen silent gives back its memory, and still knows where it was. */
#include "correlate/feeds/sequences.h"
#include "tests/support/unit.h"

static enum copy_kind take(struct sequences *sequences, struct feed *feed, uint64_t session, uint64_t number,
                           int64_t time_ns)
{
    verdict_list verdicts = {0};
    sequences_take(sequences, &feed->unnamed, session, &(struct numbers){number, number + 1, time_ns, time_ns, time_ns},
                   &verdicts);
    enum copy_kind kind = verdicts.items[0].kind;
    free(verdicts.items);
    return kind;
}

TEST(only_the_silent_give_back_their_memory)
{
    enum { ENDED = 1, BUSY, SECONDS = 30 };
    struct feed_context context = {.lateness_ns = NS_PER_S};
    struct feed feed = {&context, &(struct stream_settings){.line_count = 1}};
    struct sequences sequences;
    feed.unnamed.feed = &feed;
    sequences_init(&sequences, context.lateness_ns);
    for (int number = 1; number <= 1000; number++)
        take(&sequences, &feed, ENDED, number, number);
    for (int second = 1; second <= SECONDS; second++) {
        assert_int_equal(take(&sequences, &feed, BUSY, second, second * NS_PER_S), COPY_NONE);
        sequences_sweep(&sequences, second * NS_PER_S);
        assert_int_equal(take(&sequences, &feed, BUSY, second, second * NS_PER_S + 1), COPY_LATER);
    }
    assert_int_equal(
        sequences_find(&sequences, sequence_key(&feed.unnamed, ENDED))->current.lines->receipts.all.capacity, 0);

    assert_int_equal(take(&sequences, &feed, ENDED, 1001, SECONDS * NS_PER_S), COPY_NONE);
    assert_int_equal(take(&sequences, &feed, ENDED, 1001, SECONDS * NS_PER_S), COPY_LATER);
    sequences_settle(&sequences, SECONDS * NS_PER_S);
    assert_int_equal(feed.counters.gaps + feed.counters.restarts, 0);
    sequences_free(&sequences);
}

/* As with a traced program, whose datagrams have calls and no marks. */
TEST(receipts_are_forgotten_while_event_time_stands_still)
{
    struct feed_context context = {.lateness_ns = 100 * NS_PER_MS};
    struct feed feed = {&context, &(struct stream_settings){.line_count = 1}};
    struct sequences sequences;
    feed.unnamed.feed = &feed;
    sequences_init(&sequences, context.lateness_ns);
    verdict_list verdicts = {0};
    const struct sequence *sequence = NULL;
    for (int number = 1; number <= 100000; number++, verdicts.count = 0)
        sequence = sequences_take(&sequences, &feed.unnamed, 1,
                                  &(struct numbers){number, number + 1, number * NS_PER_MS}, &verdicts);
    assert_in_range(sequence->current.lines->receipts.all.count, 200, 1000);
    free(verdicts.items);
    sequences_free(&sequences);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_silent_give_back_their_memory),
                                       cmocka_unit_test(receipts_are_forgotten_while_event_time_stands_still)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
