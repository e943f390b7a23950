#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/histogram.h"
#include "base/indexed_ring.h"
#include "base/lull.h"
#include "base/memory.h"
#include "base/origin.h"
#include "base/slot_table.h"
#include "base/text.h"
#include "base/units.h"
#include "tests/support/unit.h"

static int64_t any_magnitude(uint64_t *seed)
{
    return (int64_t)random_next(seed) >> random_below(seed, 64);
}

static int ascending(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

TEST(quantiles_are_within_their_stated_error)
{
    enum { COUNT = 1000 };
    struct histogram *histogram = must_calloc(1, sizeof *histogram);
    int64_t values[COUNT];
    for (uint64_t round = 0, seed = 1; round < 20; round++) {
        histogram_clear(histogram);
        for (size_t i = 0; i < COUNT; i++)
            histogram_add(histogram, values[i] = any_magnitude(&seed));
        qsort(values, COUNT, sizeof *values, ascending);
        for (size_t rank = 1; rank <= COUNT; rank += 37) {
            int64_t error = histogram_quantile(histogram, rank * 1000) - values[rank - 1];
            assert_true(llabs(error) <= llabs(values[rank - 1] / 256));
        }
    }
    free(histogram);
}

TEST(a_duration_reads_back_with_every_digit)
{
    int64_t read = 0;
    for (uint64_t round = 0, seed = 2; round < 10000; round++) {
        int64_t duration_ns = any_magnitude(&seed) / 2;
        assert_true(parse_duration(format_duration(duration_ns).text, &read));
        assert_int_equal(read, duration_ns);
    }
    assert_true(parse_duration("1\u00B5s", &read) && parse_duration("2\u03BCs", &read) && read == 2000);
    static const char *const loose[] = {"10", "1.5ns", "1e3ms", "ms", "", "1sec", "99999999999999d", "--1s"};
    for (size_t i = 0; i < COUNT_OF(loose); i++)
        assert_false(parse_duration(loose[i], &read));
}

TEST(only_a_numbers_own_spelling_is_that_number)
{
    uint64_t read = 0;
    char digits[DECIMAL_BYTES];
    for (uint64_t round = 0, seed = 3; round < 10000; round++) {
        uint64_t number = any_magnitude(&seed);
        assert_true(text_to_number(digits, text_from_number(digits, number), &read));
        assert_int_equal(read, number);
    }
    static const char *const texts[] = {"042", "+42", "", "4 2", "00", "18446744073709551616", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(text_to_number(texts[i], strlen(texts[i]), &read));
}

TEST(bytes_that_are_no_text_are_spelled_out)
{
    static const char bytes[] = "\xC3\xA9\0\xC0\xAF\xED\xA0\x80\n\xE2\x82";
    struct buffer out = {0};
    text_append_utf8(&out, bytes, sizeof bytes - 1);
    assert_int_equal(strcasecmp(buffer_text(&out), "\xC3\xA9\\x00\\xC0\\xAF\\xED\\xA0\\x80\n\\xE2\\x82"), 0);
    buffer_free(&out);
}

TEST(a_long_name_is_cut_between_characters)
{
    char text[NAME_BYTES + 1], name[NAME_BYTES] = {0};
    memset(text, 'x', sizeof text);
    text[NAME_BYTES - 2] = (char)0xC3;
    text[NAME_BYTES - 1] = (char)0xA9;
    struct value value = value_text(text, sizeof text);
    origin_set_name(name, &value);
    assert_int_equal(strlen(name), NAME_BYTES - 2);
}

TEST(a_flood_of_keys_does_not_push_out_one_in_use)
{
    struct slot_table table;
    slot_table_init(&table, 64);
    bool reused = false;
    int kept = slot_table_claim(&table, 1, &reused);
    for (uint64_t key = 2; key < 5000; key++) {
        assert_int_equal(slot_table_find(&table, 1), kept);
        assert_int_equal(slot_table_find(&table, key), NO_SLOT);
        slot_table_claim(&table, key, &reused);
        assert_int_equal(reused, key > 64);
    }
    assert_int_equal(slot_table_find(&table, 2), NO_SLOT);
    slot_table_free(&table);
}

TEST(retired_keys_give_up_their_slots_in_turn_once_their_time_is_up)
{
    enum { KEYS = 3000 }; /* more than the first heads are for */
    struct slot_table table;
    slot_table_init(&table, 4096);
    for (int key = 0; key < KEYS; key++)
        assert_int_equal(slot_table_claim(&table, key, &(bool){false}), key);
    assert_int_equal(slot_table_reclaim(&table, KEYS, INT64_MAX), NO_SLOT);
    for (int slot = 0; slot < 5; slot++)
        slot_table_retire(&table, slot, 10 + slot);
    slot_table_retire(&table, 0, 20);
    slot_table_keep(&table, 2);
    slot_table_keep(&table, 9);
    assert_int_equal(slot_table_reclaim(&table, KEYS, 10), NO_SLOT);
    const int in_turn[] = {1, 3, 4, 0, NO_SLOT};
    for (size_t i = 0; i < COUNT_OF(in_turn); i++) {
        assert_int_equal(slot_table_reclaim(&table, KEYS + i, 20), in_turn[i]);
        assert_int_equal(slot_table_find(&table, KEYS + i), in_turn[i]);
    }
    for (int key = 0; key < KEYS; key++)
        assert_int_equal(slot_table_find(&table, key), key == 2 || key > 4 ? key : NO_SLOT);
    slot_table_free(&table);
}

TEST(a_lull_comes_once_after_a_burst_and_never_under_an_uneven_load)
{
    struct lull lull = {0};
    size_t lulls = 0;
    for (int64_t ms = 0; ms < 60000; ms += 10) {
        const size_t load = ms == 30000 ? 100000 : ms % 1000 ? 0 : 1000;
        if (lull_has_come_at(&lull, load, ms * NS_PER_MS)) {
            assert_in_range(ms, 32000, 36000);
            lulls++;
        }
    }
    assert_int_equal(lulls, 1);
}

TEST(a_ring_that_has_shrunk_still_finds_its_records)
{
    enum { BURST = 100000, LEFT = 700 };
    struct indexed_ring ring;
    ring_init(&ring, 16);
    for (uint64_t key = 0; key < BURST; key++)
        ring_add(&ring, key);
    ring_remove_oldest(&ring, BURST - LEFT);
    ring_shrink(&ring);
    assert_in_range(ring.chain_mask, LEFT, 8 * LEFT);
    for (uint64_t key = BURST - 2 * LEFT; key < BURST; key++) {
        struct ring_walk walk = ring_walk(&ring, key);
        const struct ring_link *link;
        while ((link = ring_walk_on(&ring, &walk)) && link->key != key)
            continue;
        assert_int_equal(link != NULL, key >= BURST - LEFT);
    }
    ring_free(&ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantiles_are_within_their_stated_error),
        cmocka_unit_test(a_duration_reads_back_with_every_digit),
        cmocka_unit_test(only_a_numbers_own_spelling_is_that_number),
        cmocka_unit_test(bytes_that_are_no_text_are_spelled_out),
        cmocka_unit_test(a_long_name_is_cut_between_characters),
        cmocka_unit_test(a_flood_of_keys_does_not_push_out_one_in_use),
        cmocka_unit_test(retired_keys_give_up_their_slots_in_turn_once_their_time_is_up),
        cmocka_unit_test(a_lull_comes_once_after_a_burst_and_never_under_an_uneven_load),
        cmocka_unit_test(a_ring_that_has_shrunk_still_finds_its_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
