/* What the server keeps in memory, against plain recomputation. */
#include <string.h>

#include "base/memory.h"
#include "tests/support/unit.h"
#include "web/access/throttle.h"
#include "web/history/picks.h"
#include "web/history/tally.h"

static int64_t any_latency(uint64_t *seed)
{
    int64_t magnitude = (int64_t)(random_next(seed) >> (2 + random_below(seed, 62)));
    return random_below(seed, 5) ? magnitude : -magnitude;
}

TEST(a_tally_of_parts_equals_one_histogram_of_everything)
{
    static struct histogram whole, part;
    static int16_t buckets[HISTOGRAM_BUCKETS];
    static uint64_t counts[HISTOGRAM_BUCKETS];
    struct tally tally = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        for (uint64_t left = 1 + random_below(&seed, 50); left; left--) {
            int64_t latency_ns = any_latency(&seed);
            histogram_add(&whole, latency_ns);
            histogram_add(&part, latency_ns);
        }
        struct sparse_histogram packed = histogram_pack(&part, buckets, counts);
        tally_add(&tally, &packed, round == 7, round == 100 ? ERROR_UNKNOWN : round);
        histogram_clear(&part);
        for (uint32_t parts = 0; parts <= 1000000; parts += 62500)
            assert_int_equal(sparse_histogram_quantile(&tally.histogram, parts), histogram_quantile(&whole, parts));
        assert_int_equal(tally.coarse, round >= 7);
        assert_int_equal(tally.error_ns, round >= 100 ? ERROR_UNKNOWN : round);
    }
    tally_free(&tally);
}

TEST(a_buckets_floor_is_its_least_value)
{
    for (int bucket = 1 - HISTOGRAM_TOP_BUCKET; bucket <= HISTOGRAM_TOP_BUCKET; bucket++) {
        assert_int_equal(histogram_bucket(bucket_floor_ns(bucket)), bucket);
        assert_int_equal(histogram_bucket(bucket_floor_ns(bucket) - 1), bucket - 1);
    }
}

TEST(a_full_shelf_drops_its_oldest_but_not_from_under_a_reader)
{
    struct shelf *shelf = shelf_create(10 * (sizeof(struct record) + 100), 2);
    shelf_add(shelf, record_create(100, 0, 0, 9));
    struct loan early = shelf_borrow(shelf, 0, 9, 10);
    assert_int_equal(shelf_dropped_until(shelf), TIME_NONE);
    for (int64_t i = 1; i < 25; i++)
        shelf_add(shelf, record_create(100, i % 2, 10 * i, 10 * i + 9));
    assert_int_equal(shelf_dropped_until(shelf), 149);
    assert_int_equal(early.records[0]->end_ns, 9);
    struct loan late = shelf_borrow(shelf, 1, 0, 230);
    assert_int_equal(late.count, 4);
    assert_int_equal(late.records[0]->begin_ns, 150);
    loan_return(&early);
    loan_return(&late);
    shelf_free(shelf);
}

TEST(a_shelf_lends_just_what_overlaps_in_any_order_of_time)
{
    enum { TAGS = 3, ADDED = 400, ROOM = 50 };
    struct shelf *shelf = shelf_create(ROOM * sizeof(struct record), TAGS);
    struct record added[ADDED];
    uint64_t seed = 5;
    for (size_t count = 1; count <= ADDED; count++) {
        struct record *last = &added[count - 1];
        last->tag = random_below(&seed, 20) ? random_below(&seed, 2) : 2;
        last->begin_ns = (int64_t)(count % 150 + random_below(&seed, 10));
        last->end_ns = last->begin_ns + (int64_t)random_below(&seed, 10);
        shelf_add(shelf, record_create(0, last->tag, last->begin_ns, last->end_ns));
        size_t tag = random_below(&seed, TAGS), expected = 0;
        int64_t from_ns = (int64_t)random_below(&seed, 160), to_ns = from_ns + 30;
        for (size_t i = count > ROOM ? count - ROOM : 0; i < count; i++)
            expected += added[i].tag == tag && added[i].end_ns >= from_ns && added[i].begin_ns < to_ns;
        struct loan loan = shelf_borrow(shelf, tag, from_ns, to_ns);
        assert_int_equal(loan.count, expected);
        loan_return(&loan);
    }
    shelf_free(shelf);
}

enum { STEPS = 3, JOURNEYS = 4000, BATCH = 300, PER_SECOND = 1000 };

static size_t count_slower(const struct journey_batch *all, size_t index, size_t hop)
{
    int64_t own_ns = 0, other_ns;
    size_t slower = 0, first = index / PER_SECOND * PER_SECOND;
    if (!journey_hop_ns(all, index, hop, &own_ns))
        return SIZE_MAX;
    for (size_t i = first; i < first + PER_SECOND && slower < PICKS; i++)
        slower += journey_hop_ns(all, i, hop, &other_ns) && other_ns > own_ns;
    return slower;
}

TEST(each_seconds_slowest_are_kept_once_and_whole)
{
    static int64_t times_ns[JOURNEYS][STEPS];
    static uint16_t origins[JOURNEYS][STEPS];
    static struct journey journeys[JOURNEYS];
    static struct journey_id ids[JOURNEYS];
    static text_word values[JOURNEYS];
    static struct picks picks;
    struct path_settings path = {.step_count = STEPS, .id_count = 1, .dimension_count = 1};
    struct origin_table *table = origin_table_create();
    uint16_t origin = origin_table_add(table, &(struct origin){.clock = "tap", .host = "tap"}, ORIGIN_FOR_EVER);
    struct journey_batch all = {
        .path = &path, .origins = table, .times_ns = times_ns[0], .journeys = journeys, .values = values};
    uint64_t seed = 2;
    for (size_t i = 0; i < JOURNEYS; i++) {
        times_ns[i][0] = (int64_t)i * (NS_PER_S / PER_SECOND);
        times_ns[i][1] = i % 7 ? times_ns[i][0] + (int64_t)random_below(&seed, 1ULL << 40) : TIME_NONE;
        times_ns[i][2] = times_ns[i][0] + (int64_t)random_below(&seed, 1ULL << 41);
        size_t begin = all.text.length;
        buffer_printf(&all.text, "id-%zu", i);
        ids[i] = (struct journey_id){begin, all.text.length - begin, ID_TEXT};
        char value[TEXT_WORD_MAX_BYTES];
        memset(value, (int)i, sizeof value);
        values[i] = i % 5 ? text_word_of(value, random_below(&seed, i % 2 ? 12 : 256), &all.text) : TEXT_WORD_NONE;
        origins[i][0] = origin;
    }
    struct shelf *shelf = shelf_create(1 << 20, 1);
    for (size_t first = 0; first < JOURNEYS; first += BATCH) {
        struct journey_batch batch = all;
        batch.count = JOURNEYS - first < BATCH ? JOURNEYS - first : BATCH;
        batch.times_ns = times_ns[first];
        batch.step_origins = origins[first];
        batch.journeys = journeys + first;
        batch.ids = ids + first;
        batch.values = values + first;
        picks_offer(&picks, &batch, shelf);
    }
    picks_shelve(&picks, shelf);
    origin_table_free(table);

    struct loan loan = shelf_borrow(shelf, 0, 0, TIME_LIMIT);
    size_t next = 0;
    for (size_t i = 0; i < JOURNEYS; i++) {
        if (count_slower(&all, i, 0) >= PICKS && count_slower(&all, i, 1) >= PICKS && count_slower(&all, i, 2) >= PICKS)
            continue;
        assert_true(next < loan.count);
        const struct picked_journey *picked = picked_journey_of(loan.records[next++]);
        const struct journey_batch *one = &picked->one;
        size_t length, given_length;
        const char *value = journey_value_text(one, 0, 0, &length),
                   *given = journey_value_text(&all, i, 0, &given_length);
        assert_true(!value == !given && length == given_length && (!value || memcmp(value, given, length) == 0));
        assert_string_equal(picked->origins[0].host, "tap");
        assert_memory_equal(one->times_ns, times_ns[i], sizeof times_ns[i]);
        assert_memory_equal(one->text.data + one->ids->value, all.text.data + ids[i].value, ids[i].length);
    }
    assert_int_equal(next, loan.count);
    loan_return(&loan);
    shelf_free(shelf);
    buffer_free(&all.text);
}

TEST(a_throttle_allows_a_burst_and_then_one_for_each_interval)
{
    static struct throttle throttle;
    assert_true(sodium_init() >= 0);
    throttle_init(&throttle, 3, 100);
    for (int i = 0; i < 3; i++)
        assert_int_equal(throttle_charge(&throttle, "a", 1, 1000), 0);
    assert_int_equal(throttle_charge(&throttle, "a", 1, 1030), 70);
    assert_int_equal(throttle_charge(&throttle, "a", 1, 1100), 0);
    assert_int_equal(throttle_charge(&throttle, "a", 1, 1100), 100);
    throttle_refund(&throttle, "a", 1);
    assert_int_equal(throttle_charge(&throttle, "a", 1, 1100), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tally_of_parts_equals_one_histogram_of_everything),
        cmocka_unit_test(a_buckets_floor_is_its_least_value),
        cmocka_unit_test(a_full_shelf_drops_its_oldest_but_not_from_under_a_reader),
        cmocka_unit_test(a_shelf_lends_just_what_overlaps_in_any_order_of_time),
        cmocka_unit_test(each_seconds_slowest_are_kept_once_and_whole),
        cmocka_unit_test(a_throttle_allows_a_burst_and_then_one_for_each_interval),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
