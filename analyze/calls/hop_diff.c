#include "analyze/calls/hop_diff.h"

#include <math.h>
#include <string.h>

#include "analyze/calls/diff.h"
#include "analyze/calls/report.h"
#include "base/array.h"
#include "base/limits.h"

/* With one run a side, a hop must move by `least_noise`, and this many times as far as the others usually do. */
static const double noise_factor = 3;
enum { SECTIONS_COMPARED = 8 };

static const struct metric {
    const char *name;
    uint32_t rank;
    uint64_t fewest; /* latencies in a section */
    double least_noise;
} metrics[] = {{"p50", MEDIAN, 1, 0.05}, {"p99", P99, 100, 0.2}};

enum { METRIC_COUNT = COUNT_OF(metrics) };

struct hop_result {
    uint64_t counts[SIDES];
    struct difference figures[METRIC_COUNT];
    bool judged[METRIC_COUNT];
};

struct hop_change {
    const struct path_settings *path;
    size_t hop, metric;
    struct difference figure;
};

struct hop_report {
    struct threshold threshold;
    double risk;
    ARRAY_OF(struct hop_change) changes;
    bool worse, better, too_few;
};

struct durations *hop_series_next(struct hop_series *series)
{
    if (series->count && series->sections[series->count - 1].count < series->size)
        return &series->sections[series->count - 1];
    if (series->count == MAX_SECTIONS) {
        uint64_t all = 0;
        for (size_t i = 0; i < MAX_SECTIONS; i += 2) {
            struct durations pair = series->sections[i];
            durations_merge(&pair, &series->sections[i + 1]);
            durations_free(&series->sections[i + 1]);
            series->sections[i] = (struct durations){0};
            series->sections[i / 2] = pair;
            all += pair.count;
        }
        series->count = MAX_SECTIONS / 2;
        series->size = all / series->count;
    }
    return &series->sections[series->count++];
}

void hop_series_free(struct hop_series *series)
{
    for (size_t i = 0; i < series->count; i++)
        durations_free(&series->sections[i]);
}

static uint64_t quantile_between(const struct hop_series *series, size_t from, size_t until, uint32_t rank,
                                 double *value)
{
    struct durations all = {0};
    for (size_t i = from; i < until; i++)
        durations_merge(&all, &series->sections[i]);
    uint64_t count = all.count;
    *value = (double)durations_quantile(&all, rank);
    durations_free(&all);
    return count;
}

/* The whole run's percentile, with an error from how it differs between stretches of the run. */
static struct estimate estimate_quantile(const struct hop_series *series, const struct metric *metric, uint64_t *count)
{
    double whole, parts[SECTIONS_COMPARED];
    *count = quantile_between(series, 0, series->count, metric->rank, &whole);
    size_t part_count = series->count < SECTIONS_COMPARED ? series->count : SECTIONS_COMPARED;
    part_count = *count / metric->fewest < part_count ? *count / metric->fewest : part_count;
    for (size_t i = 0; i < part_count; i++)
        quantile_between(series, series->count * i / part_count, series->count * (i + 1) / part_count, metric->rank,
                         &parts[i]);
    struct estimate estimate = estimate_from_series(parts, part_count, 0);
    estimate.value = whole;
    return estimate;
}

static bool shows_drift(const struct compared_path *compared)
{
    return compared->counts[BEFORE] > 1 && compared->counts[AFTER] > 1;
}

static void compare_hop(const struct compared_path *compared, size_t hop, double risk, struct hop_result *result)
{
    for (size_t metric = 0; metric < METRIC_COUNT; metric++) {
        struct side_estimates sides[SIDES] = {0};
        bool judged = true;
        for (enum side side = BEFORE; side < SIDES; side++) {
            int freedom = 0;
            result->counts[side] = 0;
            for (size_t run = 0; run < compared->counts[side]; run++) {
                uint64_t count;
                struct estimate estimate = estimate_quantile(&compared->runs[side][run][hop], &metrics[metric], &count);
                if (count)
                    sides[side].runs[sides[side].count++] = estimate;
                result->counts[side] += count;
                freedom += estimate.freedom;
            }
            judged &= freedom > 0;
        }
        struct difference *figure = &result->figures[metric];
        *figure = difference_between(sides, risk);
        /* Neither percentile is known better than its bucket. */
        figure->margin += fmax(fabs(figure->before), fabs(figure->after)) / 128;
        result->judged[metric] = judged;
    }
}

static double noise_beside(const struct hop_result *results, size_t hop_count, size_t hop, size_t metric)
{
    double shifts[MAX_STEPS];
    size_t count = 0;
    for (size_t other = 0; other < hop_count; other++) {
        struct difference figure = results[other].figures[metric];
        if (other != hop && results[other].judged[metric] && figure.before != 0)
            shifts[count++] = fabs(difference_delta(figure) / figure.before);
    }
    /* The lower of two middles, and never a lone hop: that may be the change itself. */
    return fmax(metrics[metric].least_noise, count > 1 ? noise_factor * lower_median_of(shifts, count) : 0);
}

static void add_steps(cJSON *row, const struct path_settings *path, size_t hop)
{
    bool total = hop == path->step_count - 1;
    json_add_text(row, "from", path->steps[total ? 0 : hop].name);
    json_add_text(row, "to", path->steps[total ? hop : hop + 1].name);
    cJSON_AddBoolToObject(row, "total", total);
}

static void add_hop(struct hop_report *report, const struct compared_path *compared, const struct hop_result *results,
                    size_t hop, cJSON *row)
{
    const struct hop_result *result = &results[hop];
    size_t hop_count = compared->path->step_count - 1;
    add_steps(row, compared->path, hop);
    json_add_count(row, "count_before", result->counts[BEFORE]);
    json_add_count(row, "count_after", result->counts[AFTER]);
    for (size_t metric = 0; metric < METRIC_COUNT; metric++) {
        report->too_few |= !result->judged[metric];
        if (!result->counts[BEFORE] || !result->counts[AFTER]) {
            cJSON_AddNullToObject(row, metrics[metric].name);
            continue;
        }
        struct difference figure = result->figures[metric];
        if (!shows_drift(compared))
            figure.margin +=
                noise_beside(results, hop_count, hop, metric) * fmin(fabs(figure.before), fabs(figure.after));
        bool real = result->judged[metric] && difference_is_real(figure);
        const char *verdict = threshold_verdict(report->threshold, figure.before, real ? difference_delta(figure) : 0);
        cJSON *object = json_add_object(row, metrics[metric].name);
        difference_add_to_json(object, figure);
        json_add_text(object, "verdict", result->judged[metric] ? verdict : "too_few");
        if (strcmp(verdict, "unchanged") == 0)
            continue;
        *(figure.after > figure.before ? &report->worse : &report->better) = true;
        /* The total only repeats its hops, unless none of them shows the change. */
        bool repeats = report->changes.count && report->changes.items[report->changes.count - 1].path == compared->path;
        if (hop < hop_count || !repeats)
            *ARRAY_PUSH(report->changes) = (struct hop_change){compared->path, hop, metric, figure};
    }
}

static int largest_first(const void *a, const void *b)
{
    double excess = fabs(difference_delta(((const struct hop_change *)b)->figure)) -
                    fabs(difference_delta(((const struct hop_change *)a)->figure));
    return (excess > 0) - (excess < 0);
}

static void add_changes(struct hop_report *report, cJSON *list)
{
    if (report->changes.count)
        qsort(report->changes.items, report->changes.count, sizeof *report->changes.items, largest_first);
    for (size_t i = 0; i < report->changes.count; i++) {
        const struct hop_change *change = &report->changes.items[i];
        cJSON *row = json_add_object(list, NULL), *names = cJSON_AddArrayToObject(row, "path");
        add_steps(row, change->path, change->hop);
        json_add_text(names, NULL, change->path->name);
        json_add_text(names, NULL, cJSON_GetStringValue(cJSON_GetObjectItem(row, "from")));
        json_add_text(names, NULL, cJSON_GetStringValue(cJSON_GetObjectItem(row, "to")));
        json_add_text(row, "metric", metrics[change->metric].name);
        json_add_text(row, "cause", change->figure.after > change->figure.before ? "slower" : "faster");
        difference_add_to_json(row, change->figure);
    }
}

cJSON *diff_hops(const struct compared_path *paths, size_t path_count, struct threshold threshold)
{
    size_t tests = 0;
    for (size_t i = 0; i < path_count; i++)
        tests += METRIC_COUNT * paths[i].path->step_count;
    struct hop_report report = {threshold, COMPARISON_RISK / (double)(tests ? tests : 1)};
    cJSON *list = cJSON_CreateArray();
    for (const struct compared_path *compared = paths; compared < paths + path_count; compared++) {
        struct hop_result results[MAX_STEPS] = {0};
        cJSON *object = json_add_object(list, NULL);
        json_add_text(object, "name", compared->path->name);
        cJSON *hops = cJSON_AddArrayToObject(object, "hops");
        for (size_t hop = 0; hop < compared->path->step_count; hop++)
            compare_hop(compared, hop, report.risk, &results[hop]);
        for (size_t hop = 0; hop < compared->path->step_count; hop++)
            add_hop(&report, compared, results, hop, json_add_object(hops, NULL));
    }
    cJSON *root = cJSON_CreateObject();
    json_add_text(root, "verdict", report.worse ? "regression" : report.better ? "improvement" : "unchanged");
    cJSON_AddNumberToObject(root, "confidence", 1 - COMPARISON_RISK);
    cJSON *notes = cJSON_AddArrayToObject(root, "notes");
    if (path_count && !shows_drift(paths))
        note_add(notes,
                 "One run a side cannot show drift between runs. The intervals allow for bursts within each run, "
                 "and for the noise that the other hops show: at least %.0f%% at p50 and %.0f%% at p99.",
                 100 * metrics[0].least_noise, 100 * metrics[1].least_noise);
    if (report.too_few)
        note_add(notes, "Some percentiles have too few journeys to be judged.");
    add_changes(&report, cJSON_AddArrayToObject(root, "changes"));
    cJSON_AddItemToObject(root, "paths", list);
    free(report.changes.items);
    return root;
}
