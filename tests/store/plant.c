/*
 * The product's store, fed with planted journeys. Usage: plant CONFIG live|replay|import [WORD...], where the words are
 * wild, dimensions=N, symbols=N, keep=none|notable, channels=N, seed=N, first_id=N, name=APPLIANCE, unnamed and
 * truth=FILE. Each line of standard input is a request, and is answered with a line of JSON; the end of input closes
 * the store.
 *
 *   add FIRST_SECOND SECONDS JOURNEYS_A_SECOND
 *   late FIRST_SECOND SECONDS JOURNEYS_A_SECOND    while the time stands still
 *   begin SECOND JOURNEYS                  and never end it
 *   idle SECOND                            until that one begins
 *   flush | status
 *   alert ID FIRED_NS RESOLVED_NS          0: still firing
 *   gaps TIMES BEGIN_NS LINE CHANNEL SUMMARISED    equal incidents
 *   blind SUBJECT_NUMBER BEGIN_NS END_NS JOURNEYS  0: it has not ended
 *   query LIMIT_MS SQL
 *   histograms FROM_NS TO_NS STEP_NS [BY]  every hop's parts
 */
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "store/query/query.h"
#include "store/store.h"
#include "tests/store/planted.h"

static int64_t next_number(char **text)
{
    return strtoll(*text, text, 10);
}

static void describe_status(struct store *store, cJSON *answer)
{
    struct store_status status;
    store_read_status(store, &status);
    struct counter_set set = store_counter_set();
    for (size_t i = 0; i < set.count; i++)
        json_add_count(answer, set.names[i].name, counter_value(&status.counters, i));
    json_add_text(answer, "name", store_name(store));
    cJSON_AddBoolToObject(answer, "up", status.up);
    cJSON_AddBoolToObject(answer, "dropping", status.dropping);
    json_add_count(answer, "waiting", status.waiting);
    json_add_integer(answer, "spool_bytes", status.spool_bytes);
    json_add_integer(answer, "database_bytes", status.database_bytes);
    json_add_integer(answer, "first_ns", status.first_ns);
    json_add_integer(answer, "last_ns", status.last_ns);
    json_add_instant(answer, "seconds_from_ns", status.seconds_from_ns);

    struct alerts *alerts = alerts_create(&(struct alert_rules){0}, NULL, (struct alert_listener){0});
    store_report_conditions(store, alerts, clock_utc_ns());
    size_t count;
    struct alert *firing = alerts_list(alerts, 0, &count);
    cJSON *conditions = cJSON_AddArrayToObject(answer, "conditions");
    for (size_t i = 0; i < count; i++)
        json_add_text(conditions, NULL, firing[i].name);
    free(firing);
    alerts_free(alerts);
}

static void change_alert(struct store *store, char *rest)
{
    struct alert alert = {.id = next_number(&rest), .name = "slow", .summary = "Too slow", .unit = UNIT_NS};
    alert.since_ns = alert.fired_ns = next_number(&rest);
    alert.resolved_ns = next_number(&rest) ?: TIME_NONE;
    alert.cause = alert_is_firing(&alert) ? CAUSE_NONE : CAUSE_RECOVERED;
    alert.worst = (struct worst_journeys){1, {{.start_ns = alert.fired_ns, .id_length = 3, .id = "a\0\377"}}};
    struct alert_listener listener = store_alert_listener(store);
    listener.changed(listener.context, alert_is_firing(&alert) ? CHANGE_FIRED : CHANGE_RESOLVED, &alert);
}

static void give_gaps(struct store *store, char *rest)
{
    int64_t times = next_number(&rest);
    struct incident incident = {.kind = INCIDENT_FEED_GAP, .filled_ns = TIME_NONE, .first = 1, .count = 2};
    incident.begin_ns = incident.end_ns = next_number(&rest);
    incident.line = next_number(&rest);
    snprintf(incident.channel, NAME_BYTES, "c%d", (int)next_number(&rest));
    incident.summarised = next_number(&rest);
    for (struct results_sink sink = store_sink(store); times > 0; times--)
        sink.incident(sink.context, &incident);
}

static void note_blind_time(struct store *store, char *rest)
{
    char subject[32];
    snprintf(subject, sizeof subject, "port%d", (int)next_number(&rest));
    struct gap gap = {"source_down", subject, next_number(&rest)};
    gap.end_ns = next_number(&rest) ?: TIME_NONE;
    gap.journeys = next_number(&rest);
    store_note_gap(store, &gap);
}

static void answer_query(struct store *store, char *rest, cJSON *answer)
{
    static const char *const outcomes[] = {
        [QUERY_DONE] = "done",    [QUERY_DOWN] = "down",       [QUERY_SHARD_DOWN] = "shard_down",
        [QUERY_BUSY] = "busy",    [QUERY_TIMEOUT] = "timeout", [QUERY_UNANSWERABLE] = "unanswerable",
        [QUERY_FAILED] = "failed"};
    int64_t limit_ns = next_number(&rest) * NS_PER_MS;
    PGresult *rows;
    struct error err;
    enum query_outcome outcome = store_query(store, &(struct query){.sql = rest, .limit_ns = limit_ns}, &rows, &err);
    json_add_text(answer, "outcome", outcomes[outcome]);
    json_add_text(answer, "text", outcome == QUERY_DONE ? PQgetvalue(rows, 0, 0) : err.text);
    PQclear(rows);
}

static void describe_part(void *parts, const struct histogram_part *part)
{
    cJSON *json = json_add_object(parts, NULL);
    uint64_t in_buckets = 0;
    for (size_t i = 0; i < part->histogram.length; i++)
        in_buckets += part->histogram.counts[i];
    json_add_integer(json, "time_ns", part->time_ns);
    json_add_text(json, "from_step", part->from_step);
    json_add_text(json, "to_step", part->to_step);
    json_add_text(json, "value", part->value);
    json_add_count(json, "count", part->histogram.count);
    json_add_count(json, "in_buckets", in_buckets);
    json_add_integer(json, "max_ns", part->histogram.max_ns);
}

static int answer_histograms(struct store *store, char *rest, cJSON *answer, struct error *err)
{
    struct histogram_query query = {.path = "trade", .every_hop = true, .from_ns = next_number(&rest)};
    query.to_ns = next_number(&rest);
    query.step_ns = next_number(&rest);
    query.by = strtok_r(rest, " \n", &rest);
    return store_read_histograms(store, &query, describe_part, cJSON_AddArrayToObject(answer, "parts"), err);
}

static void obey(struct store *store, struct planted *planted, char *line, cJSON *answer)
{
    char *rest = line + strcspn(line, " \n");
    *rest++ = '\0';
    struct error err;
    int failed = 0;
    if (strcmp(line, "add") == 0 || strcmp(line, "late") == 0) {
        struct results_sink sink = store_sink(store);
        int64_t first = next_number(&rest), seconds = next_number(&rest), rate = next_number(&rest);
        for (int64_t second = first; second < first + seconds; second++)
            (strcmp(line, "add") == 0 ? planted_second : planted_late)(planted, &sink, second, rate);
    } else if (strcmp(line, "begin") == 0) {
        struct results_sink sink = store_sink(store);
        int64_t second = next_number(&rest);
        planted_journeys(planted, &sink, second, next_number(&rest));
    } else if (strcmp(line, "idle") == 0) {
        struct results_sink sink = store_sink(store);
        planted_idle(planted, &sink, next_number(&rest));
    } else if (strcmp(line, "flush") == 0) {
        failed = store_flush(store, &err);
    } else if (strcmp(line, "alert") == 0) {
        change_alert(store, rest);
    } else if (strcmp(line, "gaps") == 0) {
        give_gaps(store, rest);
    } else if (strcmp(line, "blind") == 0) {
        note_blind_time(store, rest);
    } else if (strcmp(line, "query") == 0) {
        answer_query(store, rest, answer);
    } else if (strcmp(line, "histograms") == 0) {
        failed = answer_histograms(store, rest, answer, &err);
    }
    json_add_text(answer, "error", failed ? err.text : NULL);
    describe_status(store, answer);
}

static const char *word_value(char **words, const char *key, const char *otherwise)
{
    for (; *words; words++)
        if (strncmp(*words, key, strlen(key)) == 0)
            return *words + strlen(key);
    return otherwise;
}

static int serve(const struct store_options *options, struct planted *planted, FILE *truth, struct error *err)
{
    struct store *store = store_open(options, err);
    if (!store)
        return -1;
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        cJSON *answer = cJSON_CreateObject();
        obey(store, planted, line, answer);
        char *text = cJSON_PrintUnformatted(answer);
        if (truth)
            fflush(truth);
        puts(text);
        fflush(stdout);
        free(text);
        cJSON_Delete(answer);
    }
    return store_close(store, err);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    char **words = argv + 3;
    const char *truth = word_value(words, "truth=", NULL);
    const char *keep = word_value(words, "keep=", "all");
    struct planted_options planting = {
        .wild = word_value(words, "wild", NULL) != NULL,
        .dimensions = strtoull(word_value(words, "dimensions=", "0"), NULL, 10),
        .symbols = strtoull(word_value(words, "symbols=", "0"), NULL, 10),
        .fields = word_value(words, "fields", NULL) != NULL,
        .keep = strcmp(keep, "none") == 0      ? KEEP_NONE
                : strcmp(keep, "notable") == 0 ? KEEP_NOTABLE
                                               : KEEP_ALL,
        .channels = strtoull(word_value(words, "channels=", "0"), NULL, 10),
        .seed = strtoull(word_value(words, "seed=", "1"), NULL, 10),
        .first_id = strtoull(word_value(words, "first_id=", "0"), NULL, 10),
        .truth = truth ? fopen(truth, "ae") : NULL,
    };
    struct planted *planted = planted_create(&planting);
    struct store_settings settings;
    struct store_options options = {&settings,
                                    word_value(words, "name=", "default"),
                                    strcmp(argv[2], "live") == 0     ? STORE_LIVE
                                    : strcmp(argv[2], "replay") == 0 ? STORE_REPLAY
                                                                     : STORE_IMPORT,
                                    planted_streams(planted),
                                    planted_paths(planted),
                                    word_value(words, "unnamed", NULL) != NULL};
    struct error err;
    struct node *root = document_load(argv[1], &err);
    int failed = !root || store_settings_read(root, &settings, &err) || serve(&options, planted, planting.truth, &err);
    if (failed)
        log_note("%s", err.text);
    if (root)
        document_free(root);
    if (planting.truth)
        fclose(planting.truth);
    planted_free(planted);
    return failed ? 2 : 0;
}
