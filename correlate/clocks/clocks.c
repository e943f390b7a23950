#include "correlate/clocks/clocks.h"

#include <string.h>

#include "base/log.h"

static const struct offset_bounds no_bounds = {INT64_MIN, INT64_MIN, INT64_MAX};

void clocks_init(struct clocks *clocks, const struct stream_list *streams, struct origin_table *origins)
{
    clocks->streams = streams;
    clocks->origins = origins;
    for (size_t i = 0; i < streams->host_count; i++)
        clocks->any_correction |= streams->hosts[i].correct;
}

static int find_host(struct clocks *clocks, const struct origin *origin)
{
    for (size_t i = 0; i < clocks->count; i++)
        if (strcmp(clocks->hosts[i].health.host, origin->host) == 0)
            return (int)i;
    if (clocks->count == MAX_HOSTS) {
        if (!clocks->overflowed)
            log_warning("more than %d hosts send marks: the clocks of %s and later ones are not checked or corrected",
                        MAX_HOSTS, origin->host);
        clocks->overflowed = true;
        return NO_HOST;
    }
    struct host_clock *host = &clocks->hosts[clocks->count];
    memcpy(host->health.host, origin->host, NAME_BYTES);
    for (size_t i = 0; i < CLOCK_SECONDS; i++)
        host->seconds[i] = no_bounds;
    for (size_t i = 0; i < clocks->streams->host_count; i++)
        host->correct |= clocks->streams->hosts[i].correct && strcmp(clocks->streams->hosts[i].name, origin->host) == 0;
    return (int)clocks->count++;
}

int clocks_host_of(struct clocks *clocks, uint16_t origin)
{
    if (!clocks->host_of_origin[origin]) {
        const struct origin *details = origin_table_get(clocks->origins, origin);
        clocks->host_of_origin[origin] = (details->software ? find_host(clocks, details) : NO_HOST) + 2;
    }
    return clocks->host_of_origin[origin] - 2;
}

static void judge(struct host_clock *host)
{
    struct clock_health *health = &host->health;
    int64_t low_ns = INT64_MIN, high_ns = INT64_MAX;
    for (size_t i = 0; i < CLOCK_SECONDS; i++) {
        low_ns = max_ns(low_ns, host->seconds[i].low_ns);
        high_ns = min_ns(high_ns, host->seconds[i].high_ns);
    }
    bool fault = low_ns > 0 || high_ns < 0;
    health->faults += fault && !health->fault;
    health->fault = fault;
    health->has_low = low_ns != INT64_MIN;
    health->has_high = high_ns != INT64_MAX;
    health->low_ns = health->has_low ? low_ns : 0;
    health->high_ns = health->has_high ? high_ns : 0;
    if (!host->correct || !health->has_low || !health->has_high)
        return;
    /* An empty interval means that the offset has moved by at least its width. */
    int64_t middle_ns = (low_ns + high_ns) / 2;
    bool fits = middle_ns > -INT32_MAX && middle_ns < INT32_MAX;
    health->correction_ns = fits ? -middle_ns : 0;
    host->error_ns = fits ? origin_round_error(llabs(high_ns - low_ns) / 2 + 1) : 0;
}

struct offset_bounds *clocks_find_second(struct clocks *clocks, int host_index, int64_t second)
{
    struct host_clock *host = &clocks->hosts[host_index];
    for (size_t i = 0; i < CLOCK_SECONDS; i++)
        if (host->seconds[i].second == second)
            return &host->seconds[i];
    judge(host);
    host->latest = (host->latest + 1) % CLOCK_SECONDS;
    host->seconds[host->latest] = no_bounds;
    host->seconds[host->latest].second = second;
    return &host->seconds[host->latest];
}

void clocks_judge(struct clocks *clocks)
{
    for (size_t i = 0; i < clocks->count; i++)
        judge(&clocks->hosts[i]);
}

static uint16_t corrected_origin(struct clocks *clocks, uint16_t origin, const struct host_clock *host)
{
    struct corrected_origin *corrected = &clocks->corrected[origin];
    if (!corrected->origin || corrected->error_ns != host->error_ns) {
        struct origin details = *origin_table_get(clocks->origins, origin);
        corrected->error_ns = details.error_ns = host->error_ns;
        corrected->origin = origin_table_add(clocks->origins, &details);
    }
    return corrected->origin;
}

void clocks_correct(struct clocks *clocks, struct journey_batch *batch)
{
    for (size_t i = 0; i < batch->count * batch->path->step_count; i++) {
        int index = batch->times_ns[i] == TIME_NONE ? NO_HOST : clocks_host_of(clocks, batch->step_origins[i]);
        const struct host_clock *host = index == NO_HOST ? NULL : &clocks->hosts[index];
        batch->corrections_ns[i] = 0;
        if (!host || !host->error_ns || batch->times_ns[i] + host->health.correction_ns < 0)
            continue;
        batch->corrections_ns[i] = (int32_t)host->health.correction_ns;
        batch->times_ns[i] += host->health.correction_ns;
        batch->step_origins[i] = corrected_origin(clocks, batch->step_origins[i], host);
    }
}

void clocks_read(const struct clocks *clocks, struct health *health)
{
    health->clock_count = 0;
    for (size_t i = 0; i < clocks->count; i++)
        if (clocks->hosts[i].health.has_low || clocks->hosts[i].health.has_high)
            health->clocks[health->clock_count++] = clocks->hosts[i].health;
}
