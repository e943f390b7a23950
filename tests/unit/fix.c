/* FIX scanning, indexing and resend tracking, each against a plain way of doing the same. */
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "collector/protocols/fix/fix_index.h"
#include "collector/protocols/fix/fix_sessions.h"
#include "tests/support/unit.h"

TEST(every_scanner_agrees_with_the_portable_one)
{
    uint64_t seed = 1;
    for (size_t length = 1; length < 700; length++) {
        uint8_t *data = must_calloc(length, 1);
        for (size_t i = 0; i < length; i++)
            data[i] = random_below(&seed, 4) ? random_next(&seed) : FIX_DELIMITER;
        uint64_t portable[12] = {0}, picked[12] = {0};
        assert_int_equal(fix_scanner_pick()(data, length, picked), fix_scan_portable(data, length, portable));
        assert_memory_equal(picked, portable, sizeof picked);
        free(data);
    }
}

static void append_random_field(struct buffer *message, uint64_t *seed)
{
    static const char *const fields[] = {
        "11=A",
        "11=",
        "111=B",
        "1=C",
        "35=D",
        "58=11=E",
        "9999999=F",
        "99999999=G",
        "011=H",
        "=I",
        "",
        "11",
        "96=J",
        "95=6\00196=\00111=K\001",
        "95=99\00196=L",
        "212=4\001213=\00135=",
        "95=x",
        "1234567",
        "58=long text of no interest",
    };
    buffer_printf(message, "%s\001", fields[random_below(seed, COUNT_OF(fields))]);
}

static struct fix_field first_by_cursor(const uint8_t *data, size_t length, uint32_t tag)
{
    struct fix_cursor cursor = {.at = data, .end = data + length};
    for (struct fix_field field; fix_cursor_next(&cursor, &field);)
        if (field.tag == tag)
            return field;
    return (struct fix_field){.value = data};
}

TEST(the_index_finds_what_a_walk_finds)
{
    static const uint32_t tags[] = {8, 11, 1, 35, 58, 96, 213, 9999999, 111};
    struct fix_index *index = must_calloc(1, sizeof *index);
    fix_index_init(index, fix_scanner_pick());
    uint64_t seed = 2;
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        fix_index_want(index, tags[i]);
    for (int round = 0; round < 20000; round++) {
        struct buffer message = {0};
        buffer_printf(&message, "8=FIX.4.4\001");
        for (uint64_t count = random_below(&seed, 30); count; count--)
            append_random_field(&message, &seed);
        size_t body = message.length;
        buffer_printf(&message, "10=000\001");
        uint8_t *exact = must_realloc(message.data, message.length, 1);
        fix_index_read(index, exact, message.length);
        for (size_t i = 0; i < COUNT_OF(tags); i++) {
            int slot = fix_index_want(index, tags[i]);
            struct fix_field expected = first_by_cursor(exact, body, tags[i]), got = fix_index_get(index, exact, slot);
            assert_int_equal(fix_index_has(index, slot), expected.tag != 0);
            assert_ptr_equal(got.value, expected.value);
            assert_int_equal(got.length, expected.length);
        }
        free(exact);
    }
    free(index);
}

TEST(the_index_fills_up_and_says_so)
{
    struct fix_index *index = must_calloc(1, sizeof *index);
    fix_index_init(index, fix_scan_portable);
    uint32_t tag = 1;
    while (fix_index_want(index, tag) >= 0)
        tag++;
    assert_in_range(tag, MAX_FIX_SLOTS - 4, MAX_FIX_SLOTS);
    free(index);
}

TEST(a_session_knows_exactly_which_numbers_it_has_seen)
{
    enum { NUMBERS = 2 * MAX_SEEN_RANGES }; /* too few to make more ranges than are kept */
    uint64_t seed = 3;
    struct fix_session session = {0};
    bool seen[NUMBERS] = {0};
    for (int round = 0; round < 100000; round++) {
        uint64_t seq = random_below(&seed, NUMBERS);
        if (!random_below(&seed, 8)) {
            fix_session_forget_from(&session, seq);
            memset(seen + seq, 0, NUMBERS - seq);
        }
        assert_int_equal(fix_session_note(&session, seq), seen[seq]);
        seen[seq] = true;
    }
}

TEST(past_its_limit_a_session_forgets_the_oldest_numbers)
{
    struct fix_session session = {0};
    for (uint64_t seq = 0; seq < 200; seq += 2)
        assert_false(fix_session_note(&session, seq));
    assert_true(fix_session_note(&session, 200 - 2 * MAX_SEEN_RANGES));
    assert_false(fix_session_note(&session, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_scanner_agrees_with_the_portable_one),
        cmocka_unit_test(the_index_finds_what_a_walk_finds),
        cmocka_unit_test(the_index_fills_up_and_says_so),
        cmocka_unit_test(a_session_knows_exactly_which_numbers_it_has_seen),
        cmocka_unit_test(past_its_limit_a_session_forgets_the_oldest_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
