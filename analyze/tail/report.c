#include "analyze/tail/report.h"

#include <math.h>

#include "analyze/tail/suspects.h"
#include "base/json.h"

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

static void add_counts(cJSON *object, const struct tail *tail, struct trait_counts counts)
{
    json_add_integer(object, "slow", llround(counts.slow));
    json_add_integer(object, "rest", llround(counts.rest));
    add_share(object, "slow_share", counts.slow, tail->all.slow);
    add_share(object, "rest_share", counts.rest, tail->all.rest);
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
    json_add_integer(object, "excess_ns", llround(excess_ns / tail->all.slow));
    add_share(object, "share", excess_ns, whole_ns);
}

static void add_hops(cJSON *object, const struct path_settings *path, const struct tail *tail)
{
    const struct population *population = tail->population;
    double whole_ns = fmax(0, tail->excess.unattributed_ns);
    for (size_t hop = 0; hop < population->hop_count; hop++)
        whole_ns += fmax(0, tail->excess.hops_ns[hop]);
    cJSON *hops = cJSON_AddArrayToObject(object, "hops");
    for (size_t hop = 0; hop < population->hop_count; hop++) {
        cJSON *item = add_hop(hops, NULL, path, hop);
        add_duration(item, "median_ns", population->hop_medians_ns[hop]);
        add_excess(item, tail, tail->excess.hops_ns[hop], whole_ns);
    }
    add_excess(json_add_object(object, "unattributed"), tail, tail->excess.unattributed_ns, whole_ns);
}

static void add_named_value(cJSON *list, const struct path_settings *path, const struct tail *tail,
                            const struct suspect *suspect)
{
    const struct excess *excess = &suspect->excess;
    cJSON *item = json_add_object(list, NULL);
    json_add_text(item, "name", path->dimensions[suspect->dimension]);
    json_add_text(item, "value", suspect->value);
    add_counts(item, tail, suspect->counts);
    add_share(item, "excess_share", excess->total_ns, tail->excess.total_ns);
    size_t worst = 0;
    for (size_t hop = 1; hop < tail->population->hop_count; hop++)
        if (excess->hops_ns[hop] > excess->hops_ns[worst])
            worst = hop;
    if (excess->hops_ns[worst] > fmax(0, excess->unattributed_ns))
        add_hop(item, "hop", path, worst);
    else
        cJSON_AddNullToObject(item, "hop");
}

static void add_dimensions(cJSON *object, const struct path_settings *path, const struct tail *tail,
                           struct suspects *suspects)
{
    const struct suspect *named[MOST_NAMED_VALUES];
    cJSON *list = cJSON_AddArrayToObject(object, "dimensions");
    for (size_t i = 0, count = suspects_judge(suspects, tail, named); i < count; i++)
        add_named_value(list, path, tail, named[i]);
}

/* A long journey meets more by mere chance, so each of the rest is watched for as long as a slow one takes. */
static struct trait_counts count_meetings(const struct tail *tail, const struct spans *spans)
{
    const struct population *population = tail->population;
    struct trait_counts met = {0};
    size_t place = 0;
    for (size_t i = 0; spans->count && i < population->count; i++) {
        int64_t start_ns = population->rows[i][0], total_ns = population->totals_ns[i];
        bool slow = total_ns >= tail->threshold_ns;
        if (spans_touch(spans, &place, start_ns, start_ns + max_ns(0, slow ? total_ns : tail->mean_ns)))
            *(slow ? &met.slow : &met.rest) += population_weight(population, i);
    }
    return met;
}

static void add_incidents(cJSON *object, const struct tail_path *path, const struct tail *tail)
{
    cJSON *list = cJSON_AddArrayToObject(object, "incidents");
    for (size_t kind = 0; kind < TAIL_INCIDENT_KINDS; kind++) {
        struct trait_counts met = count_meetings(tail, &path->incidents[kind]);
        cJSON *item = json_add_object(list, NULL);
        json_add_text(item, "kind", incident_kind_name(tail_incident_kind(kind)));
        add_counts(item, tail, met);
        cJSON_AddBoolToObject(item, "over_represented", tail_evidence(tail, met) > 0);
    }
}

static void add_tail(cJSON *tails, const struct tail_path *path, const struct tail *tail, uint64_t one_in,
                     struct suspects *suspects)
{
    if (!tail->count)
        return;
    cJSON *object = json_add_object(tails, NULL);
    cJSON_AddNumberToObject(object, "percent", 100.0 / (double)one_in);
    json_add_integer(object, "journeys", llround(tail->all.slow));
    json_add_integer(object, "threshold_ns", tail->threshold_ns);
    json_add_integer(object, "mean_ns", tail->mean_ns);
    json_add_integer(object, "excess_ns", tail->mean_ns - tail->population->median_ns);
    add_hops(object, path->settings, tail);
    add_dimensions(object, path->settings, tail, suspects);
    add_incidents(object, path, tail);
}

/* A journey at the median is never in a tail. */
static int64_t least_in_tail_ns(const struct population *population, uint64_t one_in)
{
    uint64_t rank = (population->sample->journeys + one_in - 1) / one_in;
    return max_ns(population_total_at_rank(population, rank), population->median_ns + 1);
}

static void add_tails(cJSON *tails, const struct tail_path *path, const struct population *population)
{
    struct tail wide, narrow;
    struct suspects suspects;
    tail_cut(&wide, population, NULL, least_in_tail_ns(population, 100));
    tail_cut(&narrow, population, &wide, least_in_tail_ns(population, 1000));
    suspects_find(&suspects, &wide);
    add_tail(tails, path, &wide, 100, &suspects);
    add_tail(tails, path, &narrow, 1000, &suspects);
    suspects_free(&suspects);
    tail_free(&narrow);
    tail_free(&wide);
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
    population_gather(&population, &path->sample);
    cJSON *report = cJSON_CreateObject();
    json_add_count(report, "journeys", path->sample.journeys);
    add_duration(report, "median_ns", population.median_ns);
    cJSON_AddBoolToObject(report, "sampled", is_sampled(path));
    cJSON *tails = cJSON_AddArrayToObject(report, "tails");
    if (population.count)
        add_tails(tails, path, &population);
    population_free(&population);
    return report;
}
