/* A dimension's values, ranked by a percentile, by loss or by change. sql/definitions/league.sql has the same rules. */
#include <math.h>
#include <string.h>

#include "store/values/outcomes.h"
#include "web/api/api.h"
#include "web/api/groups.h"
#include "web/api/shapes.h"

enum { MILLION = 1000000, LEAST_SAMPLES = 10 };

enum rank { RANK_LATENCY, RANK_LOSS, RANK_CHANGE };
enum sort { SORT_RANK, SORT_P50, SORT_P90, SORT_P99, SORT_P999, SORT_COUNT, SORT_MIN, SORT_MAX, SORT_VALUE };

static const char *const ranks[] = {"latency", "loss", "change", NULL};
static const char *const sorts[] = {"rank", "p50", "p90", "p99", "p999", "count", "min", "max", "value", NULL};

struct league {
    struct scope scope, before;
    size_t by;
    int rank;
    uint32_t parts_per_million;
    struct groups groups;
};

static void add_latencies(void *groups, const struct part *part)
{
    struct group *group = groups_add(groups, part->value);
    if (group)
        tally_add(&group->tally, part->histogram, part->coarse, part->error_ns);
}

static void add_latencies_before(void *groups, const struct part *part)
{
    struct group *group = groups_find(groups, part->value);
    if (group)
        tally_add(&group->before, part->histogram, part->coarse, part->error_ns);
}

static void add_outcomes(void *groups, const struct part *part)
{
    struct group *group = groups_add(groups, part->value);
    for (size_t i = 0; group && i < part->histogram->length; i++) {
        const int bucket = part->histogram->buckets[i];
        const uint64_t count = part->histogram->counts[i];
        group->due += bucket < STATUSES && bucket != STATUS_FILTERED ? count : 0;
        group->lost += bucket == STATUS_LOST ? count : 0;
        group->unjudged += bucket == UNJUDGED_BUCKET ? count : 0;
    }
}

static uint64_t least_samples(const struct league *league)
{
    const int64_t beyond = min_ns(league->parts_per_million, MILLION - league->parts_per_million);
    if (league->rank == RANK_LOSS)
        return LEAST_SAMPLES;
    return beyond ? max_ns(LEAST_SAMPLES, (MILLION + beyond - 1) / beyond) : 1;
}

static int64_t percentile_ns(const struct league *league, const struct tally *tally)
{
    return tally->histogram.count ? sparse_histogram_quantile(&tally->histogram, league->parts_per_million) : 0;
}

static void judge(const struct league *league, struct group *group)
{
    group->latency = tally_summary(&group->tally);
    uint64_t samples = group->latency.count;
    group->figure = (double)percentile_ns(league, &group->tally);
    if (league->rank == RANK_LOSS) {
        samples = group->due -= group->unjudged;
        group->lost -= group->unjudged;
        group->figure = samples ? (double)group->lost / (double)samples : NAN;
    } else if (league->rank == RANK_CHANGE) {
        const int64_t before_ns = percentile_ns(league, &group->before);
        samples = group->before.histogram.count < samples ? group->before.histogram.count : samples;
        group->figure = before_ns > 0 ? group->figure / (double)before_ns - 1 : NAN;
    }
    group->enough = samples >= least_samples(league) && !isnan(group->figure);
}

static double sort_key(const struct group *group, enum sort sort)
{
    const struct latency_summary *latency = &group->latency;
    const int64_t figures[] = {latency->p50_ns,         latency->p90_ns, latency->p99_ns, latency->p999_ns,
                               (int64_t)latency->count, latency->min_ns, latency->max_ns};
    if (sort == SORT_RANK)
        return group->figure;
    return latency->count || sort == SORT_COUNT ? (double)figures[sort - SORT_P50] : NAN;
}

/* Those with too few samples, or no figure, come last in both directions. */
static int compare_groups(const void *first, const void *second, void *context)
{
    const struct group *a = first, *b = second;
    const struct paging *paging = context;
    const int sign = paging->descending ? -1 : 1;
    if (paging->sort == SORT_VALUE)
        return sign * groups_compare_values(a, b);
    if (paging->sort == SORT_RANK && a->enough != b->enough)
        return b->enough - a->enough;
    const double ours = sort_key(a, paging->sort), theirs = sort_key(b, paging->sort);
    const int order =
        isnan(ours) || isnan(theirs) ? !isnan(theirs) - !isnan(ours) : sign * COMPARE_NUMBERS(ours, theirs);
    return order ?: groups_compare_values(a, b);
}

/* Returns how many have enough samples. A search sees only some of the values, and so gives no places. */
static size_t put_in_order(struct league *league)
{
    struct groups *groups = &league->groups;
    struct group *list = groups->list.items;
    size_t ranked = 0;
    if (!groups->list.count)
        return 0;
    for (size_t i = 0; i < groups->list.count; i++)
        judge(league, &list[i]);
    qsort_r(list, groups->list.count, sizeof *list, compare_groups, &(struct paging){.descending = true});
    for (; ranked < groups->list.count && list[ranked].enough; ranked++)
        list[ranked].place = groups->paging.search ? 0 : ranked + 1;
    if (groups->paging.sort != SORT_RANK || !groups->paging.descending)
        qsort_r(list, groups->list.count, sizeof *list, compare_groups, &groups->paging);
    return ranked;
}

static int read_percentile(struct request *request, struct league *league)
{
    static const uint32_t of_sorts[] = {
        [SORT_P50] = 500000, [SORT_P90] = 900000, [SORT_P99] = 990000, [SORT_P999] = 999000};
    const char *text = request_parameter(request, "percentile");
    char *end = NULL;
    const double percent = text ? strtod(text, &end) : 99, parts = round(percent * 1e4);
    if (text && (end == text || *end || !(percent >= 0 && percent <= 100) || fabs(parts - percent * 1e4) > 1e-6))
        return refuse(request, MHD_HTTP_BAD_REQUEST,
                      "percentile must be from 0 to 100, with up to four decimals, not '%.64s'", text);
    league->parts_per_million = (uint32_t)parts;
    int *sort = &league->groups.paging.sort;
    if (league->rank == RANK_LATENCY && *sort >= SORT_P50 && *sort <= SORT_P999) {
        league->parts_per_million = of_sorts[*sort];
        *sort = SORT_RANK;
    }
    return 0;
}

static int read_question(struct request *request, struct league *league)
{
    const char *name = request_parameter(request, "by");
    if (scope_read(request, &league->scope) || paging_read(request, sorts, WHOLE_LIST, &league->groups.paging) ||
        request_choice(request, "rank", ranks, &league->rank) || read_percentile(request, league))
        return -1;
    if (!name)
        return refuse(request, MHD_HTTP_BAD_REQUEST, "by is required: the name of one of the path's dimensions");
    const int by = scope_find_dimension(request, &league->scope, name, strlen(name));
    league->by = (size_t)by;
    return by < 0 ? -1 : 0;
}

static int read_before(struct request *request, struct league *league)
{
    const struct period *now = &league->scope.period;
    league->before = league->scope;
    league->before.period = (struct period){max_ns(now->from_ns - (now->to_ns - now->from_ns), 0), now->from_ns};
    if ((request_parameter(request, "before_from") || request_parameter(request, "before_to")) &&
        period_read_named(request, "before_from", "before_to", &league->before.period))
        return -1;
    return groups_read(request, &league->before, (struct part_reader){.by = league->by, .visit = add_latencies_before},
                       &league->groups);
}

static int read_figures(struct request *request, struct league *league)
{
    struct part_reader reader = {.by = league->by, .outcomes = true, .visit = add_outcomes};
    if (league->rank == RANK_LOSS && groups_read(request, &league->scope, reader, &league->groups))
        return -1;
    reader = (struct part_reader){.by = league->by, .visit = add_latencies};
    if (groups_read(request, &league->scope, reader, &league->groups))
        return -1;
    return league->rank == RANK_CHANGE ? read_before(request, league) : 0;
}

static void add_share(cJSON *json, const char *key, bool known, double share)
{
    cJSON_AddItemToObject(json, key, known && !isnan(share) ? cJSON_CreateNumber(share) : cJSON_CreateNull());
}

static void add_group(cJSON *list, const struct league *league, const struct group *group)
{
    const bool by_loss = league->rank == RANK_LOSS, by_change = league->rank == RANK_CHANGE;
    cJSON *json = json_add_object(list, NULL);
    json_add_text(json, "value", group->value);
    add_latency(json, "latency", &group->latency);
    json_add_maybe_integer(json, "place", group->place, (int64_t)group->place);
    cJSON_AddBoolToObject(json, "enough", group->enough);
    json_add_maybe_integer(json, "latency_ns", group->latency.count, percentile_ns(league, &group->tally));
    json_add_maybe_integer(json, "journeys", by_loss, (int64_t)group->due);
    json_add_maybe_integer(json, "lost", by_loss, (int64_t)group->lost);
    add_share(json, "loss", by_loss, group->figure);
    json_add_maybe_integer(json, "before_count", by_change, (int64_t)group->before.histogram.count);
    json_add_maybe_integer(json, "before_ns", group->before.histogram.count, percentile_ns(league, &group->before));
    add_share(json, "change", by_change, group->figure);
}

static int answer(struct request *request, struct league *league)
{
    const struct groups *groups = &league->groups;
    const size_t ranked = put_in_order(league);
    size_t end = 0;
    if (paging_describe(request, &groups->paging, groups->list.count, request->json, &end))
        return -1;
    period_describe(request->json, &league->scope.period);
    if (league->rank == RANK_CHANGE)
        period_describe(json_add_object(request->json, "before"), &league->before.period);
    else
        cJSON_AddNullToObject(request->json, "before");
    json_add_text(request->json, "rank", ranks[league->rank]);
    cJSON_AddNumberToObject(request->json, "percentile", league->parts_per_million / 1e4);
    json_add_count(request->json, "least_samples", least_samples(league));
    json_add_count(request->json, "ranked", ranked);
    cJSON *list = cJSON_AddArrayToObject(request->json, "groups");
    for (size_t i = groups->paging.offset; i < end; i++)
        add_group(list, league, &groups->list.items[i]);
    return 0;
}

int api_groups(struct request *request)
{
    struct league league = {0};
    const bool failed = read_question(request, &league) || read_figures(request, &league) || answer(request, &league);
    groups_free(&league.groups);
    return failed ? -1 : 0;
}
