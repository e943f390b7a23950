/* Why was it slow: planted causes are named, and nothing else is. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analyze/tail/report.h"
#include "analyze/tail/select.h"
#include "analyze/tail/tail.h"
#include "base/memory.h"
#include "tests/support/unit.h"

enum { STEPS = 4, SYMBOLS = 8, SPACING_NS = 100000, FEED = 0, ORDERS = 1, OTHER_ORDERS = 700, ELSEWHERE = 2 };
#define START_NS INT64_C(1780000000000000000)

static struct path_list paths;

static int set_up_paths(void **state __attribute__((unused)))
{
    paths.count = 1;
    paths.items[0] =
        (struct path_settings){.name = "trade",
                               .step_count = STEPS,
                               .steps = {{.name = "tick"}, {.name = "book"}, {.name = "decision"}, {.name = "order"}},
                               .dimension_count = 2,
                               .dimensions = {"Symbol", "build"}};
    stream_set_add(&paths.items[0].steps[0].match.streams, FEED);
    stream_set_add(&paths.items[0].steps[3].match.streams, ORDERS);
    stream_set_add(&paths.items[0].steps[3].match.streams, OTHER_ORDERS);
    return 0;
}

/* A group is a symbol and a build. Group 0 has neither. */
static uint16_t group_of(size_t symbol, size_t build)
{
    return 2 + 2 * symbol + build;
}

static text_word word_of(const char *text, struct buffer *buffer)
{
    return text_word_of(text, strlen(text), buffer);
}

static void spell_group(uint16_t group, text_word values[2], struct buffer *buffer)
{
    static const char *const symbols[SYMBOLS] = {"A", "B", "C", "D", "E", "F", "G", "H\033"};
    values[0] = group ? word_of(symbols[(group - 2) / 2], buffer) : TEXT_WORD_NONE;
    values[1] = group ? word_of(group % 2 ? "new" : "old", buffer) : TEXT_WORD_NONE;
}

struct trial {
    struct tail_analysis *analysis;
    uint64_t seed;
    int64_t now_ns;
    cJSON *report;
    struct buffer text;
};

static struct trial begin(uint64_t seed)
{
    return (struct trial){.analysis = tail_analysis_create(&paths), .seed = seed, .now_ns = START_NS};
}

/* Gives a journey with these hops, of which the step `unseen` (if not 0) was missed. */
static void give(struct trial *trial, const int64_t *hops_ns, uint16_t group, size_t unseen)
{
    int64_t times_ns[STEPS] = {trial->now_ns};
    for (size_t i = 1; i < STEPS; i++)
        times_ns[i] = times_ns[i - 1] + hops_ns[i - 1];
    struct journey journey = {0};
    if (unseen) {
        times_ns[unseen] = TIME_NONE;
        journey.status = unseen == STEPS - 1 ? STATUS_LOST : STATUS_PARTIAL;
    }
    text_word values[2];
    struct journey_batch batch = {
        .path = paths.items, .count = 1, .journeys = &journey, .times_ns = times_ns, .values = values};
    spell_group(group, values, &batch.text);
    tail_analysis_sink(trial->analysis).journeys(trial->analysis, &batch);
    trial->now_ns += SPACING_NS;
}

static void give_noisy(struct trial *trial, uint16_t group, int64_t stall_ns)
{
    int64_t hops_ns[STEPS - 1];
    for (size_t i = 0; i < STEPS - 1; i++)
        hops_ns[i] = 1000 - (int64_t)(300 * log((double)(random_below(&trial->seed, 1 << 30) + 1) / (1 << 30)));
    hops_ns[1] += stall_ns;
    give(trial, hops_ns, group, 0);
}

static void give_incident(struct trial *trial, enum incident_kind kind, uint16_t stream, int64_t time_ns)
{
    struct incident incident = {.kind = kind, .stream = stream, .begin_ns = time_ns, .end_ns = time_ns + 10};
    tail_analysis_sink(trial->analysis).incident(trial->analysis, &incident);
}

static void conclude(struct trial *trial)
{
    cJSON *built = tail_analysis_json(trial->analysis, 0);
    tail_describe(built, &trial->text);
    char *printed = cJSON_PrintUnformatted(built);
    trial->report = cJSON_Parse(printed);
    free(printed);
    cJSON_Delete(built);
    tail_analysis_free(trial->analysis);
}

static void end(struct trial *trial)
{
    cJSON_Delete(trial->report);
    buffer_free(&trial->text);
}

/* `route` is keys and one-digit positions with dots between. NULL if there is nothing there. */
static const cJSON *at(const struct trial *trial, const char *route)
{
    char *copy = must_strdup(route), *rest = copy;
    const cJSON *item = trial->report;
    for (const char *key; (key = strsep(&rest, "."));)
        item = cJSON_IsArray(item) ? cJSON_GetArrayItem(item, *key - '0') : cJSON_GetObjectItem(item, key);
    free(copy);
    return item;
}

#define NUMBER(route) cJSON_GetNumberValue(at(&trial, route))
#define TEXT(route) cJSON_GetStringValue(at(&trial, route))

TEST(figures_are_exact_on_a_known_case)
{
    struct trial trial = begin(1);
    for (int i = 0; i < 197; i++)
        give(&trial, (int64_t[]){100, 200, 300}, 0, 0);
    give(&trial, (int64_t[]){100, 200, 301}, 0, 0);
    give(&trial, (int64_t[]){100, 3200, 300}, 0, 0);
    give(&trial, (int64_t[]){1100, 200, 300}, 0, 1);
    give(&trial, (int64_t[]){100, 99999, 300}, 0, STEPS - 1);
    conclude(&trial);
    assert_int_equal(NUMBER("journeys"), 200);
    assert_int_equal(NUMBER("median_ns"), 600);
    assert_int_equal(NUMBER("tails.0.journeys"), 2);
    assert_int_equal(NUMBER("tails.0.threshold_ns"), 1600);
    assert_int_equal(NUMBER("tails.0.excess_ns"), 2000);
    assert_int_equal(NUMBER("tails.0.hops.1.excess_ns"), 1500);
    assert_true(NUMBER("tails.0.hops.0.share") == 0 && NUMBER("tails.0.hops.1.share") == 0.75);
    assert_true(NUMBER("tails.0.unattributed.share") == 0.25);
    assert_int_equal(NUMBER("tails.1.mean_ns"), 3600);
    assert_true(cJSON_IsFalse(at(&trial, "sampled")));
    end(&trial);
}

TEST(there_is_no_tail_without_journeys_or_without_spread)
{
    for (int count = 0; count < 3 * SAMPLE_ROWS; count = count * 400 + 1) {
        struct trial trial = begin(1);
        for (int i = 0; i < count; i++)
            give(&trial, (int64_t[]){100, -200, 30}, 0, 0);
        conclude(&trial);
        assert_int_equal(NUMBER("journeys"), count);
        assert_true(count ? NUMBER("median_ns") == -70 : cJSON_IsNull(at(&trial, "median_ns")));
        assert_null(at(&trial, "tails.0"));
        assert_int_equal(trial.text.length, 0);
        end(&trial);
    }
}

static uint16_t random_group(struct trial *trial)
{
    return 2 + random_below(&trial->seed, 2 * SYMBOLS);
}

TEST(a_stall_is_named_by_hop_and_symbol)
{
    /* Every journey kept; the tail kept and the rest sampled; the slowest 1% itself sampled. */
    static const int counts[] = {3000, 3 * SAMPLE_ROWS, 105 * SAMPLE_ROWS};
    for (size_t size = 0; size < COUNT_OF(counts); size++) {
        struct trial trial = begin(size);
        for (int i = 0; i < counts[size]; i++) {
            uint16_t group = random_group(&trial);
            bool stalls = group >= group_of(7, 0) && random_below(&trial.seed, 8) == 0;
            give(&trial, (int64_t[]){1000 + i % 701, 1000 + i % 307 + 40000 * stalls, 1000 + i % 997}, group, 0);
        }
        conclude(&trial);
        assert_true(fabs(NUMBER("tails.0.journeys") / counts[size] - 0.01) < 0.0005);
        assert_true(fabs(NUMBER("tails.0.hops.1.excess_ns") - 40000) < 100);
        assert_true(NUMBER("tails.0.hops.1.share") > 0.98);
        assert_string_equal(TEXT("tails.0.dimensions.0.value"), "H\033");
        assert_string_equal(TEXT("tails.0.dimensions.0.hop.from"), "book");
        assert_null(at(&trial, "tails.0.dimensions.1"));
        assert_int_equal(cJSON_IsTrue(at(&trial, "sampled")), size > 0);
        assert_non_null(strstr(buffer_text(&trial.text), "Symbol H\\x1b: 100.0% of these, 1"));
        end(&trial);
    }
}

TEST(a_build_that_carries_most_traffic_can_still_be_named)
{
    struct trial trial = begin(5);
    for (int i = 0; i < 20000; i++) {
        size_t build = i >= 6000;
        give_noisy(&trial, group_of(random_below(&trial.seed, SYMBOLS), build), build && i % 50 == 0 ? 9000 : 0);
    }
    conclude(&trial);
    assert_string_equal(TEXT("tails.0.dimensions.0.name"), "build");
    assert_string_equal(TEXT("tails.0.dimensions.0.value"), "new");
    assert_null(at(&trial, "tails.0.dimensions.1"));
    end(&trial);
}

/* The stalls are long, so by chance alone they overlap far more incidents than the other journeys do. */
TEST(chance_is_not_blamed)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct trial trial = begin(seed);
        for (uint64_t i = 0; i < (seed ? 300 * seed : 4 * SAMPLE_ROWS); i++) {
            if (random_below(&trial.seed, 10) == 0)
                give_incident(&trial, INCIDENT_MICROBURST, FEED, trial.now_ns + random_below(&trial.seed, SPACING_NS));
            give_noisy(&trial, random_group(&trial), random_below(&trial.seed, 80) ? 0 : 900000);
        }
        conclude(&trial);
        assert_null(at(&trial, "tails.0.dimensions.0"));
        assert_null(at(&trial, "tails.1.dimensions.0"));
        assert_true(cJSON_IsFalse(at(&trial, "tails.0.incidents.0.over_represented")));
        assert_true(cJSON_IsFalse(at(&trial, "tails.1.incidents.0.over_represented")));
        const char *verdict = NUMBER("tails.0.journeys") < 5 ? "too few to name" : "no dimension value or incident";
        assert_non_null(strstr(buffer_text(&trial.text), verdict));
        end(&trial);
    }
}

TEST(an_incident_is_named_only_on_the_paths_streams)
{
    struct trial trial = begin(9);
    for (int i = 0; i < 5000; i++)
        give_noisy(&trial, random_group(&trial), i % 100 ? 0 : 50000);
    for (int i = 4900; i >= 0; i -= 100) {
        give_incident(&trial, INCIDENT_RETRANSMISSION, i % 200 ? ORDERS : OTHER_ORDERS,
                      START_NS + (int64_t)i * SPACING_NS + 45000);
        give_incident(&trial, INCIDENT_MICROBURST, ELSEWHERE, START_NS + (int64_t)i * SPACING_NS);
    }
    conclude(&trial);
    assert_int_equal(NUMBER("tails.0.incidents.0.slow"), 0);
    assert_string_equal(TEXT("tails.0.incidents.2.kind"), "retransmission");
    assert_int_equal(NUMBER("tails.0.incidents.2.slow"), 50);
    assert_int_equal(NUMBER("tails.0.incidents.2.rest"), 0);
    assert_non_null(strstr(buffer_text(&trial.text), "met a retransmission: 100.0% of these, 0.0% of the rest"));
    end(&trial);
}

/* Symbols are drawn from a million, long and short. One that is not UTF-8 stalls, and one that begins like it does not.
 */
static void give_floor(struct trial *trial, size_t count, size_t batch_size)
{
    static struct journey journeys[JOURNEY_BATCH];
    static int64_t times_ns[JOURNEY_BATCH][STEPS];
    static text_word values[JOURNEY_BATCH][2];
    struct journey_batch batch = {
        .path = paths.items, .journeys = journeys, .times_ns = times_ns[0], .values = values[0]};
    for (size_t i = 0; i < count; i++) {
        uint64_t draw = random_below(&trial->seed, 1000000);
        char symbol[32];
        snprintf(symbol, sizeof symbol, draw % 2 ? "%d" : "a long symbol %d", (int)draw);
        size_t row = batch.count++;
        values[row][0] = word_of(draw < 300    ? "a long symbol \xff"
                                 : draw < 5000 ? "a long symbol \xfe"
                                               : symbol,
                                 &batch.text);
        values[row][1] = TEXT_WORD_NONE;
        journeys[row].status = draw % 7 == 3 ? STATUS_FILTERED : STATUS_COMPLETE;
        times_ns[row][0] = trial->now_ns += SPACING_NS;
        for (size_t step = 1; step < STEPS; step++)
            times_ns[row][step] = times_ns[row][step - 1] + (int64_t)random_below(&trial->seed, 1000) +
                                  (step == 3 && draw < 300 ? 50000 : 0);
        if (batch.count == batch_size || i + 1 == count) {
            tail_analysis_sink(trial->analysis).journeys(trial->analysis, &batch);
            batch.count = batch.text.length = 0;
        }
    }
    buffer_free(&batch.text);
}

TEST(the_true_value_is_named_among_a_million_wherever_batches_end)
{
    struct trial trial = begin(3), other = begin(3);
    give_floor(&trial, 5 * SAMPLE_ROWS, JOURNEY_BATCH);
    give_floor(&other, 5 * SAMPLE_ROWS, 7);
    conclude(&trial);
    conclude(&other);
    assert_string_equal(TEXT("tails.0.dimensions.0.value"), "a long symbol \\xff");
    assert_string_equal(TEXT("tails.0.dimensions.0.hop.to"), "order");
    assert_int_equal(NUMBER("tails.0.dimensions.0.rest"), 0);
    assert_null(at(&trial, "tails.0.dimensions.1"));
    assert_true(cJSON_Compare(trial.report, other.report, true));
    end(&trial);
    end(&other);
}

static int ascending(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

TEST(selection_agrees_with_sorting)
{
    static int64_t values[6000], sorted[6000];
    uint64_t seed = 4;
    for (int round = 0; round < 60; round++) {
        size_t count = 1 + random_below(&seed, round % 2 ? COUNT_OF(values) : 20);
        uint64_t spread = UINT64_C(1) << random_below(&seed, 16);
        for (size_t i = 0; i < count; i++)
            values[i] = sorted[i] = (int64_t)random_below(&seed, spread) - 5;
        qsort(sorted, count, sizeof *sorted, ascending);
        const size_t indexes[] = {0, count / 2, count - 1, random_below(&seed, count)};
        for (size_t i = 0; i < COUNT_OF(indexes); i++)
            assert_int_equal(select_in_order(values, count, indexes[i]), sorted[indexes[i]]);
    }
}

TEST(the_slowest_stay_exact_and_memory_bounded_as_latency_climbs)
{
    enum { LIMIT = 64 };
    struct path_settings path = {.step_count = 2, .dimension_count = 1};
    struct tail_sample sample;
    tail_sample_init(&sample, &path, LIMIT);
    text_word value;
    int64_t times_ns[2] = {0};
    struct journey_batch batch = {
        .path = &path, .count = 1, .journeys = &(struct journey){0}, .times_ns = times_ns, .values = &value};
    value = word_of("ten bytes.", &batch.text);
    while (++times_ns[1] <= 100 * LIMIT) {
        tail_sample_add(&sample, &batch);
        if (times_ns[1] <= LIMIT)
            continue;
        assert_in_range(sample.uniform.count, LIMIT / 2, LIMIT);
        assert_in_range(sample.slowest.count, LIMIT / 2, LIMIT);
        assert_int_equal(sample.slowest.count, times_ns[1] - sample.floor_ns);
        assert_int_equal(sample.uniform.text.length + sample.slowest.text.length,
                         11 * (sample.uniform.count + sample.slowest.count));
    }
    for (size_t i = 0; i < sample.uniform.count; i++)
        assert_int_equal((tail_row_at(&sample, &sample.uniform, i)[1] - 1) / sample.stride, i);
    buffer_free(&batch.text);
    tail_sample_free(&sample);
}

/* Limit: incidents of a kind behind */
TEST(spans_past_the_limit_are_joined_and_never_forgotten)
{
    struct spans spans = {.limit = SAMPLE_ROWS};
    size_t place = 0;
    uint64_t seed = 3, again = seed;
    for (int i = 0; i < 3 * SAMPLE_ROWS; i++) {
        int64_t begin_ns = (int64_t)random_below(&seed, 1000 * NS_PER_S);
        spans_add(&spans, begin_ns, begin_ns + 5);
    }
    spans_settle(&spans);
    for (int i = 0; i < 3 * SAMPLE_ROWS; i++) {
        int64_t end_ns = (int64_t)random_below(&again, 1000 * NS_PER_S) + 5;
        assert_true(spans_touch(&spans, &place, end_ns, end_ns));
    }
    assert_false(spans_touch(&spans, &place, -10, -1));
    free(spans.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_are_exact_on_a_known_case),
        cmocka_unit_test(there_is_no_tail_without_journeys_or_without_spread),
        cmocka_unit_test(a_stall_is_named_by_hop_and_symbol),
        cmocka_unit_test(a_build_that_carries_most_traffic_can_still_be_named),
        cmocka_unit_test(chance_is_not_blamed),
        cmocka_unit_test(an_incident_is_named_only_on_the_paths_streams),
        cmocka_unit_test(the_true_value_is_named_among_a_million_wherever_batches_end),
        cmocka_unit_test(selection_agrees_with_sorting),
        cmocka_unit_test(the_slowest_stay_exact_and_memory_bounded_as_latency_climbs),
        cmocka_unit_test(spans_past_the_limit_are_joined_and_never_forgotten),
    };
    return cmocka_run_group_tests(tests, set_up_paths, NULL);
}
