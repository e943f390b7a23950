#include "analyze/tail/report.h"

#include <math.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"

/* When a trait is named. The SQL function has the same figures. */
enum { LEAST_RISK_RATIO = 2, LEAST_EVIDENCE = 16, MOST_NAMED_VALUES = 10 };

/* The journeys that were kept, each standing for itself or, at or below the floor, for `weight` journeys. */
struct population {
    const struct tail_path *path;
    const struct tail_row **rows; /* those above the floor come first */
    size_t count, exact_count, hop_count;
    double weight;
    int64_t *scratch;
    int64_t median_ns, hop_medians_ns[MAX_STEPS];
};

/* Journeys with some trait, in the tail and out of it. */
struct tally {
    double slow, rest;
};

struct group_sums {
    struct tally tally;
    double total_excess_ns, excess_ns[MAX_STEPS], unattributed_ns;
};

struct tail {
    const struct population *population;
    int64_t threshold_ns;
    bool estimated; /* it reaches below the floor */
    struct group_sums all;
    double total_ns; /* the sum */
    struct group_sums groups[TAIL_GROUPS];
};

struct named_value {
    size_t dimension;
    const char *value;
    struct group_sums sums;
    struct tally in_core;
    double evidence;
};

static double weight_of(const struct population *population, size_t index)
{
    return index < population->exact_count ? 1 : population->weight;
}

static int64_t hop_median(const struct population *population, size_t hop)
{
    const struct tail_rows *rows = &population->path->sample.uniform;
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        population->scratch[count] = tail_row_at(rows, i)->hops_ns[hop];
        count += population->scratch[count] != TIME_NONE;
    }
    return count ? select_in_order(population->scratch, count, (count - 1) / 2) : TIME_NONE;
}

/* Rank 1 is the slowest. */
static int64_t total_at_rank(const struct population *population, uint64_t rank)
{
    size_t first = 0, count = population->exact_count;
    if (rank > count && count < population->count) {
        rank = (uint64_t)ceil((double)(rank - count) / population->weight);
        first = count;
        count = population->count - first;
    }
    for (size_t i = 0; i < count; i++)
        population->scratch[i] = population->rows[first + i]->total_ns;
    return select_in_order(population->scratch, count, rank < count ? count - rank : 0);
}

static void gather(struct population *population, const struct tail_path *path)
{
    const struct tail_sample *sample = &path->sample;
    size_t room = sample->slowest.count + sample->uniform.count;
    *population = (struct population){.path = path,
                                      .rows = must_calloc(room, sizeof(void *)),
                                      .exact_count = sample->slowest.count,
                                      .hop_count = sample->hop_count,
                                      .scratch = must_calloc(room, sizeof(int64_t))};
    for (size_t i = 0; i < sample->slowest.count; i++)
        population->rows[population->count++] = tail_row_at(&sample->slowest, i);
    for (size_t i = 0; i < sample->uniform.count; i++)
        if (tail_row_at(&sample->uniform, i)->total_ns <= sample->floor_ns)
            population->rows[population->count++] = tail_row_at(&sample->uniform, i);
    population->weight = (double)(sample->journeys - population->exact_count) /
                         fmax(1, (double)(population->count - population->exact_count));
    population->median_ns = sample->journeys ? total_at_rank(population, sample->journeys / 2 + 1) : TIME_NONE;
    for (size_t hop = 0; hop < sample->hop_count; hop++)
        population->hop_medians_ns[hop] = hop_median(population, hop);
}

static void add_slow_journey(struct tail *tail, const struct tail_row *row, double weight)
{
    const struct population *population = tail->population;
    double unexplained_ns = (double)row->total_ns - (double)population->median_ns;
    tail->groups[row->group].total_excess_ns += weight * unexplained_ns;
    bool partial = false;
    for (size_t hop = 0; hop < population->hop_count; hop++) {
        if (row->hops_ns[hop] == TIME_NONE || population->hop_medians_ns[hop] == TIME_NONE) {
            partial = true;
            continue;
        }
        double excess_ns = (double)row->hops_ns[hop] - (double)population->hop_medians_ns[hop];
        tail->groups[row->group].excess_ns[hop] += weight * excess_ns;
        unexplained_ns -= excess_ns;
    }
    tail->groups[row->group].tally.slow += weight;
    tail->total_ns += weight * (double)row->total_ns;
    tail->groups[row->group].unattributed_ns += partial ? weight * unexplained_ns : 0;
}

static void add_sums(struct group_sums *sum, const struct group_sums *part)
{
    sum->tally.slow += part->tally.slow;
    sum->tally.rest += part->tally.rest;
    sum->total_excess_ns += part->total_excess_ns;
    sum->unattributed_ns += part->unattributed_ns;
    for (size_t hop = 0; hop < MAX_STEPS; hop++)
        sum->excess_ns[hop] += part->excess_ns[hop];
}

static struct tail *tail_from(const struct population *population, int64_t least_ns)
{
    struct tail *tail = must_calloc(1, sizeof *tail);
    tail->population = population;
    tail->threshold_ns = INT64_MAX;
    for (size_t i = 0; i < population->count; i++) {
        const struct tail_row *row = population->rows[i];
        if (row->total_ns < least_ns) {
            tail->groups[row->group].tally.rest += weight_of(population, i);
            continue;
        }
        add_slow_journey(tail, row, weight_of(population, i));
        tail->threshold_ns = min_ns(tail->threshold_ns, row->total_ns);
        tail->estimated |= i >= population->exact_count;
    }
    for (size_t group = 0; group < TAIL_GROUPS; group++)
        add_sums(&tail->all, &tail->groups[group]);
    return tail;
}

static double surprise(double seen, double expected)
{
    return seen > 0 && expected > 0 ? seen * log(seen / expected) : 0;
}

/*
 * How strongly a trait goes with being slow: the log-likelihood ratio of the two-by-two table, or 0 if the trait
 * should not be named. Counts that come from a sample are trusted only as far as the sample goes.
 */
static double evidence_for(const struct tail *tail, struct tally with)
{
    struct tally all = tail->all.tally;
    double weight = tail->population->weight, scale = tail->estimated ? weight : 1;
    with.rest = fmin(all.rest, with.rest + 3 * sqrt((weight - 1) * (with.rest + weight)));
    struct tally without = {all.slow - with.slow, all.rest - with.rest};
    double having = with.slow + with.rest, lacking = without.slow + without.rest;
    if (with.slow < LEAST_SLOW_JOURNEYS * scale || with.slow * lacking < LEAST_RISK_RATIO * without.slow * having)
        return 0;
    double rate = all.slow / (all.slow + all.rest);
    double evidence = surprise(with.slow, having * rate) + surprise(with.rest, having * (1 - rate)) +
                      surprise(without.slow, lacking * rate) + surprise(without.rest, lacking * (1 - rate));
    return evidence >= LEAST_EVIDENCE * scale ? evidence / scale : 0;
}

static void add_share(cJSON *object, const char *key, double part, double whole)
{
    cJSON_AddNumberToObject(object, key, part > 0 ? round(part * 10000 / whole) / 10000 : 0);
}

static void add_duration(cJSON *object, const char *key, int64_t duration_ns)
{
    if (duration_ns == TIME_NONE)
        cJSON_AddNullToObject(object, key);
    else
        json_add_integer(object, key, duration_ns);
}

static void add_tally(cJSON *object, const struct tail *tail, struct tally tally)
{
    json_add_integer(object, "slow", llround(tally.slow));
    json_add_integer(object, "rest", llround(tally.rest));
    add_share(object, "slow_share", tally.slow, tail->all.tally.slow);
    add_share(object, "rest_share", tally.rest, tail->all.tally.rest);
}

static cJSON *add_hop(cJSON *parent, const char *key, const struct path_settings *path, size_t hop)
{
    cJSON *object = json_add_object(parent, key);
    json_add_text(object, "from", path->steps[hop].name);
    json_add_text(object, "to", path->steps[hop + 1].name);
    return object;
}

static void add_excess(cJSON *object, const struct tail *tail, double excess_ns, double whole_ns)
{
    json_add_integer(object, "excess_ns", llround(excess_ns / tail->all.tally.slow));
    add_share(object, "share", excess_ns, whole_ns);
}

static void add_hops(cJSON *object, const struct tail *tail)
{
    const struct population *population = tail->population;
    double whole_ns = fmax(0, tail->all.unattributed_ns);
    for (size_t hop = 0; hop < population->hop_count; hop++)
        whole_ns += fmax(0, tail->all.excess_ns[hop]);
    cJSON *hops = cJSON_AddArrayToObject(object, "hops");
    for (size_t hop = 0; hop < population->hop_count; hop++) {
        cJSON *item = add_hop(hops, NULL, population->path->settings, hop);
        add_duration(item, "median_ns", population->hop_medians_ns[hop]);
        add_excess(item, tail, tail->all.excess_ns[hop], whole_ns);
    }
    add_excess(json_add_object(object, "unattributed"), tail, tail->all.unattributed_ns, whole_ns);
}

static int by_value(const void *left, const void *right)
{
    const struct named_value *a = left, *b = right;
    return a->dimension != b->dimension ? (a->dimension > b->dimension ? 1 : -1) : strcmp(a->value, b->value);
}

static int by_evidence(const void *left, const void *right)
{
    const struct named_value *a = left, *b = right;
    return a->evidence != b->evidence ? (a->evidence < b->evidence ? 1 : -1) : by_value(a, b);
}

/* A group is a combination of values, so one value's sums are spread over several groups. */
static size_t sum_by_value(const struct tail *tail, const struct tail *core, struct named_value *values)
{
    const struct tail_path *path = tail->population->path;
    size_t count = 0, distinct = 0;
    for (size_t group = 0; group < TAIL_GROUPS; group++)
        for (size_t i = 0; i < path->settings->dimension_count; i++)
            if (path->groups[group].values[i])
                values[count++] = (struct named_value){i, path->groups[group].values[i], tail->groups[group],
                                                       core->groups[group].tally};
    qsort(values, count, sizeof *values, by_value);
    for (size_t i = 0; i < count; i++) {
        if (!distinct || by_value(&values[distinct - 1], &values[i])) {
            values[distinct++] = values[i];
            continue;
        }
        add_sums(&values[distinct - 1].sums, &values[i].sums);
        values[distinct - 1].in_core.slow += values[i].in_core.slow;
        values[distinct - 1].in_core.rest += values[i].in_core.rest;
    }
    return distinct;
}

static void add_named_value(cJSON *list, const struct tail *tail, const struct named_value *value)
{
    const struct path_settings *path = tail->population->path->settings;
    cJSON *item = json_add_object(list, NULL);
    json_add_text(item, "name", path->dimensions[value->dimension]);
    json_add_text(item, "value", value->value);
    add_tally(item, tail, value->sums.tally);
    add_share(item, "excess_share", value->sums.total_excess_ns, tail->all.total_excess_ns);
    size_t worst = 0;
    for (size_t hop = 1; hop < tail->population->hop_count; hop++)
        if (value->sums.excess_ns[hop] > value->sums.excess_ns[worst])
            worst = hop;
    if (value->sums.excess_ns[worst] > fmax(0, value->sums.unattributed_ns))
        add_hop(item, "hop", path, worst);
    else
        cJSON_AddNullToObject(item, "hop");
}

/* A few severe stalls would be lost among the tail's ordinary journeys, so its core above the mean is tested too. */
static void add_dimensions(cJSON *object, const struct tail *tail, int64_t mean_ns)
{
    struct tail *core = tail_from(tail->population, mean_ns);
    size_t room = TAIL_GROUPS * tail->population->path->settings->dimension_count;
    struct named_value *values = must_calloc(room, sizeof *values);
    size_t count = sum_by_value(tail, core, values);
    for (size_t i = 0; i < count; i++)
        values[i].evidence = fmax(evidence_for(tail, values[i].sums.tally), evidence_for(core, values[i].in_core));
    qsort(values, count, sizeof *values, by_evidence);
    cJSON *list = cJSON_AddArrayToObject(object, "dimensions");
    for (size_t i = 0; i < count && i < MOST_NAMED_VALUES && values[i].evidence > 0; i++)
        add_named_value(list, tail, &values[i]);
    free(values);
    free(core);
}

/* A long journey meets more by mere chance, so each of the rest is watched for as long as a slow one takes. */
static struct tally count_meetings(const struct tail *tail, const struct spans *spans, int64_t mean_ns)
{
    const struct population *population = tail->population;
    struct tally met = {0};
    for (size_t i = 0; spans->count && i < population->count; i++) {
        const struct tail_row *row = population->rows[i];
        bool slow = row->total_ns >= tail->threshold_ns;
        if (spans_touch(spans, row->start_ns, row->start_ns + max_ns(0, slow ? row->total_ns : mean_ns)))
            *(slow ? &met.slow : &met.rest) += weight_of(population, i);
    }
    return met;
}

static void add_incidents(cJSON *object, const struct tail *tail, int64_t mean_ns)
{
    cJSON *list = cJSON_AddArrayToObject(object, "incidents");
    for (size_t kind = 0; kind < TAIL_INCIDENT_KINDS; kind++) {
        struct tally met = count_meetings(tail, &tail->population->path->incidents[kind], mean_ns);
        cJSON *item = json_add_object(list, NULL);
        json_add_text(item, "kind", incident_kind_name(tail_incident_kind(kind)));
        add_tally(item, tail, met);
        cJSON_AddBoolToObject(item, "over_represented", evidence_for(tail, met) > 0);
    }
}

static void add_tail(cJSON *tails, const struct population *population, uint64_t one_in)
{
    uint64_t rank = (population->path->sample.journeys + one_in - 1) / one_in;
    struct tail *tail = tail_from(population, max_ns(total_at_rank(population, rank), population->median_ns + 1));
    if (tail->all.tally.slow > 0) {
        int64_t mean_ns = llround(tail->total_ns / tail->all.tally.slow);
        cJSON *object = json_add_object(tails, NULL);
        cJSON_AddNumberToObject(object, "percent", 100.0 / (double)one_in);
        json_add_integer(object, "journeys", llround(tail->all.tally.slow));
        json_add_integer(object, "threshold_ns", tail->threshold_ns);
        json_add_integer(object, "mean_ns", mean_ns);
        json_add_integer(object, "excess_ns", mean_ns - population->median_ns);
        add_hops(object, tail);
        add_dimensions(object, tail, mean_ns);
        add_incidents(object, tail, mean_ns);
    }
    free(tail);
}

static bool is_sampled(const struct tail_path *path)
{
    bool sampled = path->sample.journeys > path->sample.uniform.count;
    for (size_t kind = 0; kind < TAIL_INCIDENT_KINDS; kind++)
        sampled |= path->incidents[kind].bridged_ns > 0;
    return sampled;
}

cJSON *tail_report(const struct tail_path *path)
{
    struct population population;
    gather(&population, path);
    cJSON *report = cJSON_CreateObject();
    json_add_count(report, "journeys", path->sample.journeys);
    add_duration(report, "median_ns", population.median_ns);
    cJSON_AddBoolToObject(report, "sampled", is_sampled(path));
    cJSON *tails = cJSON_AddArrayToObject(report, "tails");
    if (population.count) {
        add_tail(tails, &population, 100);
        add_tail(tails, &population, 1000);
    }
    free(population.rows);
    free(population.scratch);
    return report;
}
