/* Two periods or two builds compared, hop by hop and call by call; and the calls of one period. */
#include <string.h>

#include "analyze/calls/diff.h"
#include "analyze/calls/hop_diff.h"
#include "analyze/calls/report.h"
#include "evidence/calls.h"
#include "web/api/api.h"
#include "web/api/database.h"
#include "web/api/shapes.h"

/* More would not fit a screen, and a page has to parse them all. */
enum { MAX_SHOWN_PATHS = 20000 };

struct hop_side {
    struct scope scope;
    struct hop_series series[MAX_STEPS];
    bool coarse[MAX_STEPS];
    int64_t errors_ns[MAX_STEPS];
    int64_t last_ns;
};

/* By default the period before; but the same one, if the sides differ in something else. */
static int read_period_before(struct request *request, const struct period *after, bool differ, struct period *before)
{
    if (request_parameter(request, "before_from") || request_parameter(request, "before_to"))
        return period_read_named(request, "before_from", "before_to", before);
    int64_t back_ns = differ ? 0 : after->to_ns - after->from_ns;
    *before = (struct period){max_ns(after->from_ns - back_ns, 0), max_ns(after->to_ns - back_ns, 1)};
    return 0;
}

static int read_threshold(struct request *request, struct threshold *threshold)
{
    const char *text = request_parameter(request, "threshold");
    struct error err;
    *threshold = DEFAULT_THRESHOLD;
    return text && threshold_read(text, threshold, &err) ? refuse(request, MHD_HTTP_BAD_REQUEST, "%s", err.text) : 0;
}

static void add_part(void *context, const struct part *part)
{
    struct hop_side *side = context;
    durations_merge_sparse(hop_series_next(&side->series[part->hop]), part->histogram);
    side->coarse[part->hop] |= part->coarse;
    side->errors_ns[part->hop] = larger_error_ns(side->errors_ns[part->hop], part->error_ns);
    side->last_ns = max_ns(side->last_ns, part->time_ns + side->scope.period.step_ns);
}

/* In steps, since the intervals come from how the period's stretches differ. */
static int read_side(struct request *request, struct hop_side *side)
{
    struct period *period = &side->scope.period;
    int64_t step_ns = finest_step_ns(request->web, period);
    while (step_ns < 3600 * NS_PER_S && (period->to_ns - period->from_ns) / (60 * step_ns) >= 2 * MAX_SECTIONS)
        step_ns *= 60;
    period_widen(period, step_ns);
    side->last_ns = TIME_NONE;
    const struct part_reader reader = {.every_hop = true, .in_steps = true, .visit = add_part, .context = side};
    return parts_read(request, &side->scope, &reader);
}

static void add_accuracy(cJSON *comparison, const struct hop_side sides[SIDES])
{
    size_t hop = 0;
    for (cJSON *row = first_item(first_item(comparison, "paths"), "hops"); row; row = row->next, hop++) {
        cJSON_AddBoolToObject(row, "coarse", sides[BEFORE].coarse[hop] || sides[AFTER].coarse[hop]);
        cJSON_AddBoolToObject(row, "inferred", path_hop_is_inferred(sides[AFTER].scope.path, hop));
        add_error_bar(row, "error_ns", larger_error_ns(sides[BEFORE].errors_ns[hop], sides[AFTER].errors_ns[hop]));
    }
}

static int compare_hops(struct request *request, struct hop_side sides[SIDES])
{
    struct scope *before = &sides[BEFORE].scope, *after = &sides[AFTER].scope;
    struct threshold threshold;
    if (scope_read(request, after) || read_threshold(request, &threshold))
        return -1;
    *before = *after;
    bool differ = request_parameter(request, "before_where");
    if (differ)
        memset(before->where, 0, sizeof before->where);
    if (scope_read_where(request, "before_where", before) ||
        read_period_before(request, &after->period, differ, &before->period) || read_side(request, &sides[BEFORE]) ||
        read_side(request, &sides[AFTER]))
        return -1;
    struct compared_path path = {after->path, {1, 1}, {{sides[BEFORE].series}, {sides[AFTER].series}}};
    reply_json(request, diff_hops(&path, 1, threshold));
    add_accuracy(request->json, sides);
    for (enum side side = BEFORE; side < SIDES; side++) {
        cJSON *object = json_add_object(request->json, side == BEFORE ? "before" : "after");
        period_describe(object, &sides[side].scope.period);
        json_add_instant(object, "last", sides[side].last_ns);
    }
    return 0;
}

int api_compare(struct request *request)
{
    struct hop_side *sides = must_calloc(SIDES, sizeof *sides);
    int result = compare_hops(request, sides);
    for (enum side side = BEFORE; side < SIDES; side++)
        for (size_t hop = 0; hop < MAX_STEPS; hop++)
            hop_series_free(&sides[side].series[hop]);
    free(sides);
    return result;
}

static int check_profile(const struct profile *profile, const char *root, struct error *why_not)
{
    if (root && !profile_timed_calls(profile, root))
        return error_set(why_not, "No whole call of '%.200s' was traced in that time", root);
    if (profile->tree.nodes.count > MAX_SHOWN_PATHS)
        return error_set(why_not,
                         "There are more than %d call paths: choose a shorter period, or use 'hopstitch profile'",
                         MAX_SHOWN_PATHS);
    return 0;
}

/* Adds to the answer, under `key`, the part of the period that was read. */
static struct profile *read_profile(struct request *request, const struct period *period, const char *build,
                                    const char *key, struct error *why_not)
{
    struct calls_query query = {period->from_ns, period->to_ns, build};
    struct profile *profile = evidence_profile(request->web->content.evidence, &query, why_not);
    cJSON *read = json_add_object(request->json, key);
    json_add_instant(read, "from", query.from_ns);
    json_add_instant(read, "to", query.to_ns);
    if (!profile || !check_profile(profile, request_parameter(request, "root"), why_not))
        return profile;
    profile_free(profile);
    return NULL;
}

static void answer(struct request *request, const char *key, cJSON *report, const struct error *why_not)
{
    json_add_text(request->json, "problem", report ? NULL : why_not->text);
    cJSON_AddItemToObject(request->json, key, report ? report : cJSON_CreateNull());
}

int api_calls(struct request *request)
{
    struct period period;
    struct error why_not;
    if (period_read(request, &period))
        return -1;
    struct profile *profile = read_profile(request, &period, request_parameter(request, "build"), "read", &why_not);
    answer(request, "profile", profile ? profile_report_tree(profile, request_parameter(request, "root")) : NULL,
           &why_not);
    profile_free(profile);
    return 0;
}

int api_compare_calls(struct request *request)
{
    const char *build = request_parameter(request, "build"), *build_before = request_parameter(request, "before_build");
    struct period periods[SIDES];
    struct threshold threshold;
    if (period_read(request, &periods[AFTER]) || read_threshold(request, &threshold) ||
        read_period_before(request, &periods[AFTER], build_before, &periods[BEFORE]))
        return -1;
    struct error why_not[SIDES];
    struct profile *before =
        read_profile(request, &periods[BEFORE], build_before ? build_before : build, "before", &why_not[BEFORE]);
    struct profile *after = read_profile(request, &periods[AFTER], build, "after", &why_not[AFTER]);
    if (after && !before)
        error_prefix(&why_not[BEFORE], "Before");
    struct compared_profiles profiles = {{1, 1}, {{before}, {after}}, .are_periods = true};
    const char *root = request_parameter(request, "root");
    /* Two periods never do the same amount of work, so something has to be taken as the unit. */
    if (before && after && !root)
        root = profile_likely_root(after, before);
    answer(request, "diff", before && after ? diff_profiles(&profiles, root, threshold) : NULL,
           &why_not[after ? BEFORE : AFTER]);
    profile_free(before);
    profile_free(after);
    return 0;
}
