#include <stdlib.h>
#include <string.h>

#include "analyze/tail/population.h"
#include "analyze/tail/tail.h"
#include "base/units.h"

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static const char *text_of(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(member(object, key));
}

/* Whole numbers are raw digits in a report that was built, and doubles in one that was parsed. */
static long long integer_of(const cJSON *object, const char *key)
{
    const cJSON *item = member(object, key);
    return cJSON_IsRaw(item) ? strtoll(item->valuestring, NULL, 10) : (long long)cJSON_GetNumberValue(item);
}

static double percent_of(const cJSON *object, const char *key)
{
    return 100 * cJSON_GetNumberValue(member(object, key));
}

static void describe_hops(const cJSON *tail, struct buffer *out)
{
    static const double least_percent = 5;
    const cJSON *hop, *unattributed = member(tail, "unattributed");
    cJSON_ArrayForEach(hop, member(tail, "hops"))
    {
        if (percent_of(hop, "share") >= least_percent)
            buffer_printf(out, "    %s -> %s supplied %.0f%% of that (%s)\n", text_of(hop, "from"), text_of(hop, "to"),
                          percent_of(hop, "share"), format_duration(integer_of(hop, "excess_ns")).text);
    }
    if (percent_of(unattributed, "share") >= least_percent)
        buffer_printf(out, "    %.0f%% of that (%s) passed around steps that were not seen\n",
                      percent_of(unattributed, "share"), format_duration(integer_of(unattributed, "excess_ns")).text);
}

static void describe_shares(const cJSON *trait, struct buffer *out)
{
    buffer_printf(out, ": %.1f%% of these, %.1f%% of the rest", percent_of(trait, "slow_share"),
                  percent_of(trait, "rest_share"));
}

static void describe_traits(const cJSON *tail, struct buffer *out)
{
    size_t length_before = out->length;
    const cJSON *trait;
    cJSON_ArrayForEach(trait, member(tail, "dimensions"))
    {
        buffer_printf(out, "    %s ", text_of(trait, "name"));
        text_append_printable(out, text_of(trait, "value"), strlen(text_of(trait, "value")));
        describe_shares(trait, out);
        buffer_printf(out, ", %.0f%% of the excess", percent_of(trait, "excess_share"));
        const cJSON *hop = member(trait, "hop");
        if (cJSON_IsObject(hop))
            buffer_printf(out, "; mostly in %s -> %s", text_of(hop, "from"), text_of(hop, "to"));
        buffer_printf(out, "\n");
    }
    cJSON_ArrayForEach(trait, member(tail, "incidents"))
    {
        if (!cJSON_IsTrue(member(trait, "over_represented")))
            continue;
        buffer_printf(out, "    met a %s", text_of(trait, "kind"));
        describe_shares(trait, out);
        buffer_printf(out, "\n");
    }
    if (integer_of(tail, "journeys") < LEAST_SLOW_JOURNEYS)
        buffer_printf(out, "    too few to name a dimension value or incident\n");
    else if (out->length == length_before)
        buffer_printf(out, "    no dimension value or incident stands out\n");
}

void tail_describe(const cJSON *report, struct buffer *out)
{
    const cJSON *tail;
    long long previous_journeys = 0;
    cJSON_ArrayForEach(tail, member(report, "tails"))
    {
        long long journeys = integer_of(tail, "journeys");
        if (journeys == previous_journeys)
            continue; /* the same few journeys again */
        previous_journeys = journeys;
        buffer_printf(out, "  The slowest %g%% (%lld of %lld, from %s) averaged %s over the median%s\n",
                      cJSON_GetNumberValue(member(tail, "percent")), journeys, integer_of(report, "journeys"),
                      format_duration(integer_of(tail, "threshold_ns")).text,
                      format_duration(integer_of(tail, "excess_ns")).text,
                      cJSON_IsTrue(member(report, "sampled")) ? " (from a sample)" : "");
        describe_hops(tail, out);
        describe_traits(tail, out);
    }
}
