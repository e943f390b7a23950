/* Each tap host's offset over time. A step shows the widest that the interval was during it. */
#include <string.h>

#include "base/memory.h"
#include "web/api/api.h"
#include "web/api/database.h"
#include "web/api/shapes.h"

static int by_host_and_time(const void *first, const void *second)
{
    const struct record *a = *(struct record *const *)first, *b = *(struct record *const *)second;
    int order =
        strcmp(((const struct clock_health *)a->payload)->host, ((const struct clock_health *)b->payload)->host);
    return order ? order : (a->begin_ns > b->begin_ns) - (a->begin_ns < b->begin_ns);
}

static void widen(struct clock_health *bounds, const struct clock_health *more)
{
    if (more->has_low)
        bounds->low_ns = bounds->has_low ? min_ns(bounds->low_ns, more->low_ns) : more->low_ns;
    if (more->has_high)
        bounds->high_ns = bounds->has_high ? max_ns(bounds->high_ns, more->high_ns) : more->high_ns;
    bounds->has_low |= more->has_low;
    bounds->has_high |= more->has_high;
    bounds->fault |= more->fault;
}

static void read_memory(struct web *web, const struct period *period, cJSON *points)
{
    struct loan loan = shelf_borrow(recent_shelf(web->recent, SHELF_CLOCKS), 0, period->from_ns, period->to_ns);
    qsort(loan.records, loan.count, sizeof(struct record *), by_host_and_time);
    for (size_t i = 0; i < loan.count;) {
        struct clock_health bounds = *(const struct clock_health *)loan.records[i]->payload;
        int64_t step = loan.records[i]->begin_ns / period->step_ns;
        for (i++; i < loan.count; i++) {
            const struct clock_health *more = (const struct clock_health *)loan.records[i]->payload;
            if (loan.records[i]->begin_ns / period->step_ns != step || strcmp(more->host, bounds.host) != 0)
                break;
            widen(&bounds, more);
        }
        cJSON *point = json_add_object(points, NULL);
        json_add_text(point, "host", bounds.host);
        json_add_instant(point, "time", step * period->step_ns);
        json_add_maybe_integer(point, "low_ns", bounds.has_low, bounds.low_ns);
        json_add_maybe_integer(point, "high_ns", bounds.has_high, bounds.high_ns);
        cJSON_AddBoolToObject(point, "fault", bounds.fault);
    }
    loan_return(&loan);
}

int api_clocks(struct request *request)
{
    static const char sql[] =
        "SELECT json_build_object('host', host, 'time', step_ns::text, 'low_ns', min(low_ns), 'high_ns', max(high_ns), "
        "'fault', bool_or(fault)) FROM (SELECT *, time_ns / $4::bigint * $4 AS step_ns FROM clocks "
        "WHERE " OF_APPLIANCE " AND time >= to_time($2) AND time < to_time($3) "
        "AND coalesce(low_ns, high_ns) IS NOT NULL) AS bounds GROUP BY host, step_ns ORDER BY host COLLATE \"C\", "
        "step_ns";
    struct period period;
    if (period_read(request, &period) || period_read_points(request, &period, NS_PER_S))
        return -1;
    struct digits from = digits_of(period.from_ns), to = digits_of(period.to_ns), step = digits_of(period.step_ns);
    const char *parameters[] = {from.text, to.text, step.text};
    cJSON *points = cJSON_AddArrayToObject(request->json, "points");
    int result = database_items(request, sql, parameters, COUNT_OF(parameters), points);
    if (result < 0)
        return -1;
    period.from_memory = result == DATABASE_AWAY;
    if (period.from_memory)
        read_memory(request->web, &period, points);
    period_describe(request->json, &period);
    return 0;
}
