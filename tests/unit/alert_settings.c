/* Reading rules, active hours and silences. */
#include <unistd.h>

#include "tests/unit/alert_rig.h"

TEST(a_bad_rule_is_refused_with_its_key_and_what_is_allowed)
{
    static const char *const cases[][2] = {
        {"metric: p100, path: trade, above: 1us", "metric: must be a percentile such as p99"},
        {"metric: p99, above: 1us", "the key 'path' is required"},
        {"metric: p99, path: x, above: 1us", "path: nothing is named 'x'; allowed: trade"},
        {"metric: p99, path: trade", "the key 'above' is required"},
        {"metric: p99, path: trade, above: 10", "above: must be a duration with a unit"},
        {"metric: p99, path: trade, above: 2x", "a ratio needs the key 'baseline'"},
        {"metric: p99, path: trade, above: 1us, clear: 2us", "clear: must be at most 'above' (1us)"},
        {"metric: p99, path: trade, above: 1us, window: 1500ms", "window: must be a whole number of seconds"},
        {"metric: p99, path: trade, above: 1us, from: out", "a hop goes from one step to the next"},
        {"metric: p99, path: trade, above: 1us, no_data: 1s", "no_data: must be off, or a duration from the window"},
        {"metric: p99, path: trade, above: 2x, baseline: 10s", "baseline: must be 2 to 3600 times the window"},
        {"metric: lost, path: trade, above: 0.5", "above: must be a share below 100%"},
        {"metric: gaps, path: trade", "path: does not apply to the metric gaps"},
        {"metric: gaps, line: a", "line: needs 'stream' to name exactly one stream"},
        {"metric: stale, stream: orders", "the stream orders needs the key 'stale_after'"},
        {"metric: gaps, active: {hours: 9-5}", "hours: must be two different times of day"},
        {"metric: gaps, active: {days: monday}", "days: must be one of mon"},
        {"metric: gaps, active: {days: mon, zone: Europe}", "zone: must be a time zone"},
        {"metric: gaps}, {name: r, metric: drops", "the name 'r' is already used"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char rule[200];
        struct error err;
        snprintf(rule, sizeof rule, "{name: r, %s}", cases[i][0]);
        struct alert_rules *rules = rules_parse(rule, &err);
        assert_null(rules);
        free(rules);
        assert_contains(err.text, "c.yaml:1: ");
        assert_contains(err.text, cases[i][1]);
    }
}

TEST(hours_that_pass_midnight_belong_to_the_day_on_which_they_begin)
{
    enum { HOUR = 3600, FRIDAY = 4 * 24 * HOUR };
    struct alert_rules *rules = rules_from("{name: r, metric: gaps, active: {days: sun-thu, hours: 17:00-16:00}}");
    const struct schedule *hours = &rules->items[0].active;
    assert_true(schedule_is_active(hours, START_S - 7 * HOUR));
    assert_false(schedule_is_active(hours, START_S - 7 * HOUR - 1));
    assert_true(schedule_is_active(hours, START_S + FRIDAY + 16 * HOUR - 1));
    assert_false(schedule_is_active(hours, START_S + FRIDAY + 16 * HOUR));
    assert_false(schedule_is_active(hours, START_S + FRIDAY + 17 * HOUR));
    free(rules);
}

static void check_offset(const struct zone *zone, time_t second)
{
    struct tm local;
    assert_int_equal(zone_offset_s(zone, second), localtime_r(&second, &local)->tm_gmtoff);
}

TEST(zones_agree_with_the_c_library)
{
    static const char *const names[] = {"America/New_York", "Europe/London",       "Europe/Dublin",
                                        "Asia/Kolkata",     "Australia/Lord_Howe", "America/Santiago",
                                        "America/Nuuk",     "Africa/Casablanca",   "Asia/Jerusalem"};
    const time_t year_2050 = 2524608000;
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct zone zone = {0};
        struct error err;
        assert_int_equal(zone_load(names[i], &zone, &err), 0);
        setenv("TZ", names[i], 1);
        tzset();
        for (int sample = 0; sample < 2000; sample++)
            check_offset(&zone, (time_t)random_below(&seed, TIME_LIMIT / NS_PER_S));
        for (time_t half_hour = 0; half_hour < 365 * 48; half_hour++) {
            check_offset(&zone, START_S + 1800 * half_hour);
            check_offset(&zone, year_2050 + 1800 * half_hour);
        }
    }
}

/* Returns the ID, which is empty after an error. */
static struct short_text add_silence(struct silences *silences, const char *text, int64_t now_ns, struct error *err)
{
    struct short_text id = {""};
    cJSON *request = cJSON_Parse(text), *answer = silences_add(silences, request, "desk", now_ns, err);
    if (answer)
        snprintf(id.text, sizeof id.text, "%s", cJSON_GetObjectItem(answer, "id")->valuestring);
    cJSON_Delete(request);
    cJSON_Delete(answer);
    return id;
}

TEST(silences_are_read_back_and_a_damaged_file_is_refused)
{
    char folder[] = "/tmp/hopstitch-silences-XXXXXX", path[64];
    struct error err;
    struct silences *silences = silences_open(mkdtemp(folder), &err);
    add_silence(silences, "{\"name\": \"slow\", \"subject\": \"trade\", \"duration\": \"1m\"}", AT(0) + 1, &err);
    assert_true(
        silences_remove(silences, add_silence(silences, "{\"name\":\"*\",\"duration\":\"1h\"}", AT(0), &err).text));
    silences_free(silences);

    silences = silences_open(folder, &err);
    assert_false(silences_cover(silences, "slow", "trade", AT(0)));
    assert_true(silences_cover(silences, "slow", "trade", AT(60)));
    assert_false(silences_cover(silences, "slow", "trade", AT(60) + 1));
    assert_false(silences_cover(silences, "slow", "other", AT(1)));
    assert_false(silences_cover(silences, "other", "trade", AT(1)));
    silences_free(silences);

    snprintf(path, sizeof path, "%s/silences.json", folder);
    assert_int_equal(truncate(path, 30), 0);
    assert_null(silences_open(folder, &err));
    assert_contains(err.text, "silences.json: is not a file of silences");
    assert_int_equal(unlink(path) | rmdir(folder), 0);
}

TEST(a_bad_silence_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"[]", "must be a JSON object"},
        {"{\"duration\": \"1h\"}", "name: is required"},
        {"{\"name\": \"a\"}", "needs either ends_ns or duration"},
        {"{\"name\": \"a\", \"duration\": \"10\"}", "duration: must be a duration"},
        {"{\"name\": \"a\", \"ends_ns\": 1767571300000000000}", "ends_ns: must be UTC nanoseconds"},
        {"{\"name\": \"a\", \"ends_ns\": \"5\"}", "must end in the future"},
        {"{\"name\": \"a\", \"until\": \"5\"}", "until: unknown key"},
    };
    struct error err;
    struct silences *silences = silences_open(NULL, &err);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(add_silence(silences, cases[i][0], AT(0), &err).text, "");
        assert_contains(err.text, cases[i][1]);
    }
    for (int i = 0; i <= MAX_SILENCES; i++)
        assert_int_equal(!add_silence(silences, "{\"name\":\"a\",\"duration\":\"1s\"}", AT(0), &err).text[0],
                         i == MAX_SILENCES);
    assert_string_not_equal(add_silence(silences, "{\"name\":\"a\",\"duration\":\"1s\"}", AT(1), &err).text, "");
    silences_free(silences);
}

TEST(a_silenced_alert_fires_and_is_announced_when_the_silence_ends)
{
    struct error err;
    struct silences *silences = silences_open(NULL, &err);
    struct short_text id = add_silence(silences, "{\"name\": \"slow\", \"duration\": \"1h\"}", clock_utc_ns(), &err);
    struct rig *rig = rig_create("{name: slow, path: trade, metric: max, above: 10us}", silences);
    rig_second(rig, 0, 50);
    assert_true(rig->latest.silenced && !rig->latest.announced);
    silences_remove(silences, id.text);
    rig_reach(rig, 2);
    assert_true(!rig->latest.silenced && rig->latest.announced);
    assert_changes(rig, "fired slow 1; unsilenced slow 1; ");
    rig_free(rig);
    silences_free(silences);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_rule_is_refused_with_its_key_and_what_is_allowed),
        cmocka_unit_test(hours_that_pass_midnight_belong_to_the_day_on_which_they_begin),
        cmocka_unit_test(zones_agree_with_the_c_library),
        cmocka_unit_test(silences_are_read_back_and_a_damaged_file_is_refused),
        cmocka_unit_test(a_bad_silence_is_refused_with_its_cause),
        cmocka_unit_test(a_silenced_alert_fires_and_is_announced_when_the_silence_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
