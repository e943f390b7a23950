/* An alert engine on one path and three streams, with time and results fed to it by hand. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "analyze/alerts/alerts.h"
#include "base/memory.h"
#include "tests/support/unit.h"

/* Monday 2026-01-05, 00:00 UTC. Tests count seconds from here. */
#define START_S INT64_C(1767571200)
#define AT(second) ((START_S + (second)) * NS_PER_S)

static const struct stream_list rig_streams = {
    .count = 3,
    .items = {{.name = "orders", .line_count = 1},
              {.name = "feed",
               .has_lines = true,
               .line_count = 2,
               .lines = {{.name = "a"}, {.name = "b"}},
               .stale_after_ns = 2 * NS_PER_S,
               .microburst_mbps = 100},
              {.name = "app", .line_count = 1, .is_tap = true}},
};

/* A test may change the timeout. */
static struct path_list rig_paths = {
    .count = 1,
    .items = {{.name = "trade",
               .id_count = 1,
               .step_count = 3,
               .steps = {{.name = "in"}, {.name = "mid"}, {.name = "out"}}}},
};

struct rig {
    struct alerts *alerts;
    struct results_sink sink;
    struct health health;
    struct buffer changes; /* such as "fired slow 10; recovered slow 30; " */
    struct alert latest;
    uint64_t next_id;
    enum journey_reason reason; /* of the lost journeys */
    bool is_pausing;            /* so intervals are cut short */
};

/* `items` is the inside of the config's list. NULL after an error. */
static inline struct alert_rules *rules_parse(const char *items, struct error *err)
{
    char text[2048];
    int length = snprintf(text, sizeof text, "alerts: [%s]", items);
    struct node *root = document_parse("c.yaml", text, (size_t)length, err);
    assert_non_null(root);
    struct alert_rules *rules = must_calloc(1, sizeof *rules);
    int result = alert_rules_read(root, &rig_streams, &rig_paths, rules, err);
    document_free(root);
    if (result == 0)
        return rules;
    free(rules);
    return NULL;
}

static inline struct alert_rules *rules_from(const char *items)
{
    struct error err = {""};
    struct alert_rules *rules = rules_parse(items, &err);
    assert_string_equal(err.text, "");
    return rules;
}

static inline void rig_note_change(void *context, enum alert_change change, const struct alert *alert)
{
    static const char *const verbs[] = {"fired", NULL, "silenced", "unsilenced"};
    struct rig *rig = context;
    bool resolved = change == CHANGE_RESOLVED;
    rig->latest = *alert;
    if (change == CHANGE_WORSENED)
        return;
    buffer_printf(&rig->changes, "%s %s%s %lld; ", resolved ? alert_cause_name(alert->cause) : verbs[change],
                  alert->name, alert->kind == ALERT_NO_DATA ? ":no_data" : "",
                  (long long)((resolved ? alert->resolved_ns : alert->fired_ns) / NS_PER_S - START_S));
}

/* Gives a health, with every interval before that second settled. */
static inline void rig_reach(struct rig *rig, int64_t second)
{
    rig->health.time_ns = AT(second);
    rig->sink.health(rig->sink.context, &rig->health, AT(second));
}

static inline struct rig *rig_create(const char *items, struct silences *silences)
{
    struct rig *rig = must_calloc(1, sizeof *rig);
    struct alert_rules *rules = rules_from(items);
    rig->alerts = alerts_create(rules, silences, (struct alert_listener){rig, rig_note_change});
    free(rules);
    rig->sink = alerts_sink(rig->alerts);
    health_init(&rig->health, &rig_streams, &rig_paths);
    return rig;
}

static inline void rig_free(struct rig *rig)
{
    alerts_free(rig->alerts);
    buffer_free(&rig->changes);
    health_free(&rig->health);
    free(rig);
}

/* Checks the changes since the last check. */
#define assert_changes(rig, expected)                                \
    do {                                                             \
        assert_string_equal(buffer_text(&(rig)->changes), expected); \
        (rig)->changes.length = 0;                                   \
    } while (0)

enum { RIG_FIRST_HOP_NS = 1000 };

/* One second of journeys with these totals, numbered on from the last. TIME_NONE is one that was lost after `mid`. */
static inline void rig_journeys(struct rig *rig, int64_t second, const int64_t *totals_ns, size_t count)
{
    static struct histogram histograms[3];
    static int16_t buckets[3][HISTOGRAM_BUCKETS];
    static uint64_t counts[3][HISTOGRAM_BUCKETS];
    struct interval_hop hops[3];
    struct interval interval = {
        .path = rig_paths.items, .second = START_S + second, .hops = hops, .is_cut_short = rig->is_pausing};
    for (size_t i = 0; i < count; i++) {
        bool lost = totals_ns[i] == TIME_NONE;
        int64_t start_ns = AT(second) + (int64_t)i;
        int64_t times_ns[] = {start_ns, start_ns + RIG_FIRST_HOP_NS, lost ? TIME_NONE : start_ns + totals_ns[i]};
        struct journey journey = {
            .status = lost ? STATUS_LOST : STATUS_COMPLETE, .reason = lost ? rig->reason : 0, .kept = true};
        struct journey_id id = {.kind = ID_NUMBER, .value = rig->next_id++};
        rig->sink.journeys(
            rig->sink.context,
            &(struct journey_batch){
                .path = rig_paths.items, .count = 1, .journeys = &journey, .times_ns = times_ns, .ids = &id});
        interval.statuses[journey.status]++;
        histogram_add(&histograms[0], RIG_FIRST_HOP_NS);
        if (!lost) {
            histogram_add(&histograms[1], totals_ns[i] - RIG_FIRST_HOP_NS);
            histogram_add(&histograms[2], totals_ns[i]);
        }
    }
    for (uint8_t hop = 0; hop < 3 && histograms[hop].count; hop++) {
        hops[interval.hop_count++] =
            (struct interval_hop){.hop = hop, .histogram = histogram_pack(&histograms[hop], buckets[hop], counts[hop])};
        histogram_clear(&histograms[hop]);
    }
    rig->sink.interval(rig->sink.context, &interval);
}

/* One journey in that second, and then the second's end. */
static inline void rig_second(struct rig *rig, int64_t second, int64_t total_us)
{
    rig_journeys(rig, second, &(int64_t){total_us * NS_PER_US}, 1);
    rig_reach(rig, second + 1);
}
