/* The FIX index against a plain walk, and entries and resends against what was planted. */
#include <stdio.h>

#include "base/buffer.h"
#include "collector/protocols/fix/fix.h"
#include "collector/protocols/fix/fix_index.h"
#include "collector/protocols/fix/fix_sessions.h"
#include "tests/support/unit.h"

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
        "AA=M",
        "1110=N",
        "268=1",
        "268=12",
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

static void check_reader(const struct fix_index *index, fix_index_reader *read, const uint8_t *data, size_t length)
{
    struct fix_span spans[MAX_FIX_SLOTS];
    size_t body = length - FIX_TRAILER_BYTES;
    uint8_t sum = 0;
    for (size_t i = 0; i < body; i++)
        sum += data[i];
    assert_int_equal(read(index, data, length, &(struct fix_record){.spans = spans}), sum);
    for (size_t slot = FIX_FIRST_SLOT; slot < FIX_FIRST_SLOT + index->wanted_count; slot++) {
        struct fix_field expected = first_by_cursor(data, body, index->tags[slot]);
        assert_ptr_equal(data + spans[slot].start, expected.value);
        assert_int_equal(fix_span_length(spans[slot]), expected.length);
    }
}

TEST(the_index_finds_what_a_walk_finds)
{
    static const uint32_t tags[] = {8, 11, 1, 35, 58, 96, 213, 9999999, 111, 1110, 268};
    struct fix_index index = {0};
    uint64_t seed = 2;
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        fix_index_want(&index, tags[i]);
    fix_index_prepare(&index);
    for (int round = 0; round < 8000; round++) {
        struct buffer message = {0};
        buffer_printf(&message, "8=FIX.4.4\001");
        for (uint64_t count = random_below(&seed, 30); count; count--)
            append_random_field(&message, &seed);
        buffer_printf(&message, "10=000\001");
        uint8_t *exact = must_realloc(message.data, message.length, 1);
        check_reader(&index, index.read, exact, message.length);
        check_reader(&index, fix_index_read_portable, exact, message.length);
        free(exact);
    }
    fix_index_free(&index);
}

/* Messages through a codec. `|` stands for the delimiter, and `~` for NUL. */

static struct message split_text(struct codec *codec, struct codec_flow *flow, const char *body)
{
    struct buffer bytes = {0};
    buffer_printf(&bytes, "8=FIX.4.4|9=%zu|%s", strlen(body), body);
    uint8_t sum = 0;
    for (size_t i = 0; i < bytes.length; i++)
        sum += bytes.data[i] = bytes.data[i] == '|' ? FIX_DELIMITER : bytes.data[i] == '~' ? 0 : bytes.data[i];
    buffer_printf(&bytes, "10=%03u\001", sum);
    struct message message;
    struct unit unit = {.data = must_realloc(bytes.data, bytes.length, 1), .length = bytes.length};
    unit.flow = flow ? flow : &(struct codec_flow){0};
    unit.messages = &message;
    codec->split(codec, &unit);
    assert_int_equal(unit.count, 1);
    message.unit = NULL;
    return message;
}

static int want(struct codec *codec, const char *name)
{
    struct error err;
    int code = codec->want_field(codec, name, &err);
    assert_true(code >= 0);
    return code;
}

static void append_value(struct buffer *out, struct codec *codec, const struct message *message, int code)
{
    struct value value;
    if (codec->field(codec, message, code, &value))
        buffer_append(out, value.text.bytes, value.text.length);
    else
        buffer_printf(out, "-");
}

static struct message copies[MAX_UNIT_MESSAGES];

/* `expected` has the values of `tags` for each entry of the first of them, or else for the whole message. */
static void check_entries(const char *body, const char *tags, const char *expected)
{
    struct codec *codec = fix_codec_open();
    int codes[8] = {0}, count = 0, used;
    for (char name[16]; sscanf(tags, "%15s%n", name, &used) == 1; tags += used)
        codes[count++] = want(codec, name);
    struct message message = split_text(codec, NULL, body);
    size_t entries = codec->entries(codec, &message, codes[0], copies);
    struct buffer got = {0};
    for (size_t entry = 0; entry < (entries ? entries : 1); entry++) {
        for (int i = 0; i < count; i++) {
            buffer_printf(&got, "%s", i ? "," : entry ? " " : "");
            append_value(&got, codec, entries ? &copies[entry] : &message, codes[i]);
        }
    }
    assert_string_equal(buffer_text(&got), expected);
    buffer_free(&got);
    free((void *)message.data);
    codec->close(codec);
}

TEST(market_data_entries_keep_their_own_fields)
{
    const char *refresh = "35=X|262=R|268=3|279=0|55=A|270=1|279=2|278=e|55=B|279=0|55=C|271=9|5797=1|813=4|";
    check_entries(refresh, "55 270 271 5797 262 813", "A,1,-,-,R,4 B,-,-,-,R,4 C,-,9,1,R,4");
    check_entries(refresh, "278 270", "e,-");
    check_entries(refresh, "5797 270", "1,-");
    check_entries("35=W|268=2|269=0|270=1|269=1|270=2|55=A|", "270 55", "1,A 2,A");
    check_entries("35=X|55=A|268=2|279=0|270=1|279=0|270=2|55=B|", "270 55", "1,A 2,B");
    check_entries("35=X|268=2|279=0|58=a|279=0|354=8|355=|279=0|z|58=b|", "279 58", "0,a 0,b");
}

TEST(a_count_that_is_wrong_loses_no_entry)
{
    check_entries("35=X|268=2|279=0|55=A|279=0|55=B|279=0|55=C|", "55", "A B C");
    check_entries("35=X|268=99999999999|279=0|55=A|279=0|55=B|60=T|", "55 60", "A,T B,T");
}

TEST(nested_entries_see_those_around_them)
{
    const char *quote = "35=i|117=Q|296=2|302=s|311=U|295=2|299=a|132=1|299=b|133=2|302=t|9001=v|295=1|299=c|132=3|";
    check_entries(quote, "299 302 311 132 133 9001 117", "a,s,U,1,-,-,Q b,s,U,-,2,-,Q c,t,-,3,-,v,Q");
    check_entries(quote, "302 299", "s,- t,c");
    const char *list = "35=E|66=L|73=2|11=a|453=2|448=p|452=1|448=q|55=A|11=b|453=1|448=r|452=3|55=B|44=7|";
    check_entries(list, "448 452 11 55 44", "p,1,a,A,- q,-,a,A,- r,3,b,B,7");
    check_entries(list, "11 55 66", "a,A,L b,B,L");
}

TEST(fields_after_a_group_are_the_messages)
{
    check_entries("35=s|548=X|552=2|54=1|11=a|38=5|54=2|11=b|1=Z|55=A|60=T|40=2|", "11 38 1 55 40",
                  "a,5,-,A,2 b,-,Z,A,2");
    const char *legs = "35=AB|11=o|453=2|448=p|448=q|452=3|55=S|555=2|600=A|624=1|600=B|566=9|38=5|7000=x|";
    check_entries(legs, "600 624 566 11 38 7000 448", "A,1,-,o,5,x,- B,-,9,o,5,x,-");
    check_entries(legs, "448 452 55 600", "p,-,S,- q,3,S,-");
    check_entries(legs, "11 448", "o,p");
}

TEST(a_venues_own_groups_are_found)
{
    check_entries("35=U1|9000=3|9001=a|55=A|9001=b|9002=x|9001=c|55=C|9003=y|60=T|9500=m|", "9001 55 9002 9003 60 9500",
                  "a,A,-,-,T,m b,-,x,-,T,m c,C,-,y,T,m");
    const char *nested = "35=U2|9000=2|9001=s|9010=1|9011=a|9012=1|9002=x|9001=t|9010=2|9011=b|9012=2|9011=c|9002=y|";
    check_entries(nested, "9011 9012 9001 9002", "a,1,s,x b,2,t,y c,-,t,y");
    check_entries("35=X|9000=2|55=S|268=2|279=0|55=A|279=0|55=B|", "55", "A B");
}

TEST(a_field_outside_any_group_has_no_entries)
{
    struct codec *codec = fix_codec_open();
    int order = want(codec, "ClOrdID"), party = want(codec, "PartyID");
    struct message message = split_text(codec, NULL, "35=D|11=o|453=2|448=p|448=q|55=A|");
    assert_int_equal(codec->entries(codec, &message, order, copies), 0);
    assert_int_equal(codec->entries(codec, &message, FIELD_SEQ, copies), 0);
    assert_int_equal(codec->entries(codec, &message, party, copies), 2);
    free((void *)message.data);
    codec->close(codec);
}

enum { PLANTED_FIELDS = 5, MOST_PLANTED = 9 };

struct planted {
    struct message message, copies[MOST_PLANTED];
    size_t count;
    char values[MOST_PLANTED][PLANTED_FIELDS][12];
};

static void plant(struct buffer *body, uint64_t *seed, const char *tag, bool is_optional, char value[12])
{
    snprintf(value, 12, "-");
    if (is_optional && random_below(seed, 2))
        return;
    snprintf(value, 12, "v%u", (unsigned)random_below(seed, 1000000));
    buffer_printf(body, "%s=%s|", tag, value);
}

/* An order list with parties: PartyID, PartyRole, then its order's Account and Price, then ListID. */
static void plant_list(struct planted *planted, struct buffer *body, uint64_t *seed)
{
    char list[12], account[12], price[12];
    size_t orders = 2 + random_below(seed, 2);
    buffer_printf(body, "35=E|");
    plant(body, seed, "66", true, list);
    buffer_printf(body, "73=%zu|", orders);
    while (orders--) {
        size_t first = planted->count, parties = random_below(seed, 4);
        buffer_printf(body, "11=o|");
        plant(body, seed, "1", true, account);
        buffer_printf(body, "453=%zu|", parties);
        for (; parties; parties--, planted->count++) {
            plant(body, seed, "448", false, planted->values[planted->count][0]);
            plant(body, seed, "452", true, planted->values[planted->count][1]);
        }
        plant(body, seed, "44", true, price);
        for (size_t i = first; i < planted->count; i++) {
            memcpy(planted->values[i][2], account, sizeof account);
            memcpy(planted->values[i][3], price, sizeof price);
            memcpy(planted->values[i][4], list, sizeof list);
        }
    }
}

TEST(entries_are_read_in_any_order_however_many_messages_came_between)
{
    enum { MESSAGES = 700 };
    static const char *const tags[PLANTED_FIELDS] = {"448", "452", "1", "44", "66"};
    struct codec *codec = fix_codec_open();
    int codes[PLANTED_FIELDS];
    for (size_t i = 0; i < PLANTED_FIELDS; i++)
        codes[i] = want(codec, tags[i]);
    struct planted *all = must_calloc(MESSAGES, sizeof *all);
    struct buffer text = {0};
    uint64_t seed = 5;
    for (struct planted *planted = all; planted < all + MESSAGES; planted++, text.length = 0) {
        plant_list(planted, &text, &seed);
        planted->message = split_text(codec, NULL, buffer_text(&text));
    }
    for (struct planted *planted = all; planted < all + MESSAGES; planted++)
        assert_int_equal(codec->entries(codec, &planted->message, codes[0], planted->copies), planted->count);
    for (int round = 0; round < 10000; round++, text.length = 0) {
        const struct planted *planted = &all[random_below(&seed, MESSAGES)];
        size_t entry = random_below(&seed, planted->count + 1), field = random_below(&seed, PLANTED_FIELDS);
        if (round == 5000)
            want(codec, "Symbol");
        if (entry < planted->count) {
            append_value(&text, codec, &planted->copies[entry], codes[field]);
            assert_string_equal(buffer_text(&text), planted->values[entry][field]);
        } else if (entry) {
            append_value(&text, codec, &planted->message, codes[0]);
            assert_string_equal(buffer_text(&text), planted->values[0][0]);
        }
    }
    for (size_t i = 0; i < MESSAGES; i++)
        free((void *)all[i].message.data);
    free(all);
    buffer_free(&text);
    codec->close(codec);
}

TEST(entries_past_the_limit_are_left_out)
{
    struct codec *codec = fix_codec_open();
    int code = want(codec, "269");
    struct buffer body = {0};
    buffer_printf(&body, "35=W|268=40000|");
    for (int i = 0; i < 40000; i++)
        buffer_printf(&body, "269=0|%d=2|", 10000 + i);
    struct message message = split_text(codec, NULL, buffer_text(&body));
    assert_int_equal(codec->entries(codec, &message, code, copies), MAX_UNIT_MESSAGES);
    free((void *)message.data);
    buffer_free(&body);
    codec->close(codec);
}

TEST(a_column_holds_what_each_field_reads_as)
{
    struct codec *codec = fix_codec_open();
    int codes[] = {want(codec, "11"), want(codec, "8"), want(codec, "Password"), FIELD_SEQ};
    struct buffer text = {0}, other_text = {0};
    struct field_column got = {&text}, expected = {&other_text};
    uint64_t seed = 8;
    for (int round = 0; round < 4000; round++) {
        char body[64] = "35=D|34=1|554=x|11=", *value = body + strlen(body);
        size_t length = random_below(&seed, round % 2 ? 10 : 23);
        for (size_t i = 0; i < length; i++)
            value[i] = "0123456789:A~\xFF-"[random_below(&seed, round % 3 ? 15 : 10)];
        value[length] = '|';
        struct message message = split_text(codec, NULL, round % 50 ? body : "35=0|");
        const struct message *row = &message;
        for (size_t i = 0; i < COUNT_OF(codes); i++) {
            codec->column(codec, &row, 1, codes[i], &got);
            codec_read_cell(codec, row, codes[i], &expected, 0);
            assert_int_equal(got.kinds[0], expected.kinds[0]);
            assert_int_equal(got.words[0], expected.words[0]);
        }
        free((void *)message.data);
    }
    buffer_free(&text);
    buffer_free(&other_text);
    codec->close(codec);
}

/* Sequence numbers */

TEST(numbers_of_any_length_are_read)
{
    struct codec *codec = fix_codec_open();
    uint64_t seed = 6;
    for (int round = 0; round < 3000; round++) {
        char body[64] = "35=0|34=", *digits = body + strlen(body);
        size_t length = random_below(&seed, 12);
        for (size_t i = 0; i < length; i++)
            digits[i] = "0123456789/:?@\xFA "[random_below(&seed, random_below(&seed, 8) ? 10 : 16)];
        digits[length] = '|';
        uint64_t expected = 0;
        bool is_number = fix_read_number((const uint8_t *)digits, length, &expected);
        struct message message = split_text(codec, NULL, body);
        assert_int_equal(message.flags & MESSAGE_HAS_SEQ, is_number);
        assert_int_equal(message.seq, expected);
        free((void *)message.data);
    }
    codec->close(codec);
}

TEST(a_set_of_numbers_is_exact)
{
    enum { NUMBERS = 2 * MAX_FIX_RUNS }; /* too few to make more runs than are kept */
    uint64_t seed = 3;
    struct fix_numbers numbers = {0};
    bool seen[NUMBERS] = {0};
    for (int round = 0; round < 100000; round++) {
        uint64_t seq = random_below(&seed, NUMBERS), length = round % 4 ? 1 : 1 + random_below(&seed, NUMBERS - seq);
        if (!random_below(&seed, 4)) {
            fix_numbers_remove_from(&numbers, seq);
            memset(seen + seq, 0, NUMBERS - seq);
        }
        assert_int_equal(fix_numbers_have(&numbers, seq), seen[seq]);
        fix_numbers_add(&numbers, (struct fix_run){seq, seq + length});
        memset(seen + seq, 1, length);
    }
}

static bool is_copy(struct codec *codec, struct codec_flow *flow, char type, unsigned seq, const char *more)
{
    char body[128];
    snprintf(body, sizeof body, "35=%c|49=FIRM|56=VENUE|34=%u|%s", type, seq, more);
    struct message message = split_text(codec, flow, body);
    free((void *)message.data);
    assert_false(message.flags & MESSAGE_EVICTED_SESSION);
    return message.flags & MESSAGE_RESENT;
}

enum { SESSIONS = 3, MOST_NUMBERS = 24 };

/* How sessions that share their CompIDs use SubIDs. */
enum habit { DESK_ON_ALL, DESK_AND_TRADER, DESK_ON_LOGON, TRADER_ON_ALL, HABITS };

struct session {
    struct codec_flow flow;
    unsigned next;
    bool seen[MOST_NUMBERS];
    char sub_ids[MOST_NUMBERS][32]; /* empty for a logon */
};

static void send_next(struct codec *codec, struct session *session, enum habit habit, unsigned desk, bool is_logon,
                      uint64_t *seed)
{
    char ids[32];
    unsigned trader = random_below(seed, 3), seq = session->next++;
    if (habit == TRADER_ON_ALL)
        snprintf(ids, sizeof ids, "143=%u|50=T%u|", desk, is_logon ? 0 : trader);
    else if (habit == DESK_ON_ALL || is_logon)
        snprintf(ids, sizeof ids, "57=%u|", desk);
    else if (habit == DESK_AND_TRADER)
        snprintf(ids, sizeof ids, "57=%u|50=T%u|", desk, trader);
    else
        snprintf(ids, sizeof ids, "%s", trader ? "50=T|" : "58=none|");
    snprintf(session->sub_ids[seq], sizeof ids, "%s", is_logon ? "" : ids);
    session->seen[seq] = is_logon || random_below(seed, 5);
    if (session->seen[seq])
        assert_false(is_copy(codec, &session->flow, is_logon ? 'A' : 'D', seq, ids));
}

TEST(a_resend_is_a_copy_exactly_if_its_own_session_showed_it)
{
    uint64_t seed = 4;
    for (enum habit habit = 0; habit < HABITS; habit++) {
        struct codec *codec = fix_codec_open();
        struct session sessions[SESSIONS] = {0};
        for (int round = 0; round < 8000; round++) {
            unsigned desk = random_below(&seed, SESSIONS), choice = random_below(&seed, 10);
            struct session *session = &sessions[desk];
            bool restarts = !session->next || session->next == MOST_NUMBERS;
            if (restarts)
                *session = (struct session){.next = 1};
            if (!choice)
                session->flow = (struct codec_flow){0};
            unsigned old = random_below(&seed, session->next);
            if (restarts || choice < 6) {
                send_next(codec, session, habit, desk, restarts || !choice, &seed);
            } else if (*session->sub_ids[old]) {
                char more[48];
                snprintf(more, sizeof more, "43=Y|%s", session->sub_ids[old]);
                assert_int_equal(is_copy(codec, &session->flow, 'D', old, more), session->seen[old]);
                session->seen[old] = true;
            }
        }
        codec->close(codec);
    }
}

TEST(a_session_is_followed_whichever_trader_it_is_first_seen_under)
{
    static const char *const logons[] = {"", "50=ANN|", "50=BOB|", "50=CAT|"};
    for (size_t i = 0; i < 2 * COUNT_OF(logons); i++) {
        struct codec *codec = fix_codec_open();
        struct codec_flow first = {0}, second = {0}, next_day = {0};
        if (i % 2)
            is_copy(codec, &first, 'A', 1, "50=ANN|");
        for (unsigned seq = 2; seq < 100; seq++)
            is_copy(codec, &first, 'D', seq, seq % 2 ? "50=ANN|" : "50=BOB|");
        is_copy(codec, &second, 'A', 102, logons[i / 2]);
        for (unsigned seq = 2; seq < 102; seq++)
            assert_int_equal(is_copy(codec, &second, 'D', seq, seq % 2 ? "43=Y|50=ANN|" : "43=Y|50=BOB|"), seq < 100);
        is_copy(codec, &next_day, 'A', 1, logons[i / 2]);
        assert_false(is_copy(codec, &next_day, 'D', 4, "43=Y|50=BOB|"));
        codec->close(codec);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_index_finds_what_a_walk_finds),
        cmocka_unit_test(market_data_entries_keep_their_own_fields),
        cmocka_unit_test(a_count_that_is_wrong_loses_no_entry),
        cmocka_unit_test(nested_entries_see_those_around_them),
        cmocka_unit_test(fields_after_a_group_are_the_messages),
        cmocka_unit_test(a_venues_own_groups_are_found),
        cmocka_unit_test(a_field_outside_any_group_has_no_entries),
        cmocka_unit_test(entries_are_read_in_any_order_however_many_messages_came_between),
        cmocka_unit_test(entries_past_the_limit_are_left_out),
        cmocka_unit_test(a_column_holds_what_each_field_reads_as),
        cmocka_unit_test(numbers_of_any_length_are_read),
        cmocka_unit_test(a_set_of_numbers_is_exact),
        cmocka_unit_test(a_resend_is_a_copy_exactly_if_its_own_session_showed_it),
        cmocka_unit_test(a_session_is_followed_whichever_trader_it_is_first_seen_under),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
