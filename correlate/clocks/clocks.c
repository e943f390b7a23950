#include "correlate/clocks/clocks.h"

#include <string.h>

#include "base/log.h"

static const struct offset_bounds no_bounds = {INT64_MIN, INT64_MIN, INT64_MAX};

/* Once the table is half full, a host that has not been heard for this long gives up its room. */
enum { QUIET_SECONDS = 600 };

/* The origin of a host's corrected marks. */
struct corrected_origin {
    uint64_t serial; /* of the uncorrected one */
    int64_t error_ns, second;
    uint16_t origin;
};

void clocks_init(struct clocks *clocks, const struct stream_list *streams, struct origin_table *origins)
{
    *clocks = (struct clocks){streams, origins, .notes = must_calloc(MAX_ORIGINS, sizeof *clocks->notes)};
    slot_table_init(&clocks->slots, MAX_HOSTS);
    for (size_t i = 0; i < streams->host_count; i++)
        clocks->any_correction |= streams->hosts[i].correct;
    clocks->corrected = clocks->any_correction ? must_calloc(MAX_ORIGINS, sizeof *clocks->corrected) : NULL;
}

void clocks_free(struct clocks *clocks)
{
    slot_table_free(&clocks->slots);
    free(clocks->hosts.items);
    free(clocks->notes);
    free(clocks->corrected);
}

const struct origin_notes *clocks_notes_of(struct clocks *clocks, uint16_t index)
{
    const struct origin *origin = origin_table_get(clocks->origins, index);
    struct origin_notes *notes = &clocks->notes[index];
    if (notes->serial != origin->serial) {
        const uint64_t host_key = XXH3_64bits(origin->host, NAME_BYTES);
        *notes = (struct origin_notes){origin->serial, process_bit(origin), host_key,
                                       XXH3_64bits_withSeed(origin->process, NAME_BYTES, host_key)};
    }
    return notes;
}

uint64_t clocks_process_of(struct clocks *clocks, uint16_t origin)
{
    return clocks_notes_of(clocks, origin)->process;
}

static int find_room(struct clocks *clocks, uint64_t key, int64_t second)
{
    for (size_t i = 0; clocks->hosts.count >= MAX_HOSTS / 2 && i < clocks->hosts.count; i++) {
        const struct host_clock *host = &clocks->hosts.items[i];
        if (host->heard_second < second - QUIET_SECONDS)
            return slot_table_rekey(&clocks->slots, (int)i, key);
    }
    if (clocks->hosts.count == MAX_HOSTS)
        return NO_SLOT;
    ARRAY_PUSH(clocks->hosts);
    return slot_table_claim(&clocks->slots, key, &(bool){false});
}

static int add_host(struct clocks *clocks, uint64_t key, const char *name, int64_t second)
{
    const int slot = clocks->overflowed && clocks->full_second == second ? NO_SLOT : find_room(clocks, key, second);
    if (slot == NO_SLOT) {
        if (!clocks->overflowed)
            log_warning("more than %d hosts send marks: until some go quiet, the clocks of %s and later ones are not "
                        "checked or corrected",
                        MAX_HOSTS, name);
        clocks->overflowed = true;
        clocks->full_second = second;
        return NO_SLOT;
    }
    struct host_clock *host = &clocks->hosts.items[slot];
    *host = (struct host_clock){0};
    memcpy(host->health.host, name, NAME_BYTES);
    for (size_t i = 0; i < CLOCK_SECONDS; i++)
        host->seconds[i] = no_bounds;
    for (size_t i = 0; i < clocks->streams->host_count; i++)
        host->correct |= clocks->streams->hosts[i].correct && strcmp(clocks->streams->hosts[i].name, name) == 0;
    return slot;
}

struct host_clock *clocks_host_of(struct clocks *clocks, uint16_t origin, int64_t second)
{
    const uint64_t key = clocks_notes_of(clocks, origin)->host_key;
    int slot = slot_table_find(&clocks->slots, key);
    if (slot == NO_SLOT &&
        (slot = add_host(clocks, key, origin_table_get(clocks->origins, origin)->host, second)) == NO_SLOT)
        return NULL;
    clocks->hosts.items[slot].heard_second = max_ns(clocks->hosts.items[slot].heard_second, second);
    return &clocks->hosts.items[slot];
}

struct host_clock *clocks_host_named(struct clocks *clocks, const char name[NAME_BYTES], int64_t second)
{
    const uint64_t key = XXH3_64bits(name, NAME_BYTES);
    int slot = slot_table_find(&clocks->slots, key);
    slot = slot == NO_SLOT ? add_host(clocks, key, name, second) : slot;
    return slot == NO_SLOT ? NULL : &clocks->hosts.items[slot];
}

/* It is off by a hop or a datagram's way, which should not show as digits. */
static int64_t round_offset(int64_t offset_ns)
{
    int64_t unit_ns = 1;
    while (unit_ns < NS_PER_S && llabs(offset_ns) / unit_ns >= 100)
        unit_ns *= 10;
    return (offset_ns + (offset_ns < 0 ? -unit_ns : unit_ns) / 2) / unit_ns * unit_ns;
}

static void judge(struct host_clock *host)
{
    struct clock_health *health = &host->health;
    int64_t low_ns = INT64_MIN, high_ns = INT64_MAX;
    for (size_t i = 0; i < CLOCK_SECONDS; i++) {
        low_ns = max_ns(low_ns, host->seconds[i].low_ns);
        high_ns = min_ns(high_ns, host->seconds[i].high_ns);
    }
    const bool fault = low_ns > 0 || high_ns < 0 || host->wrong.is_wrong;
    health->faults += !health->fault && (fault || host->wrong.spells != host->wrong_spells);
    host->wrong_spells = host->wrong.spells;
    health->apparent_ns = host->wrong.is_wrong || !fault ? round_offset(host->wrong.offset_ns) : 0;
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

struct offset_bounds *host_clock_bounds(struct host_clock *host, int64_t second)
{
    if (host->seconds[host->latest].second == second)
        return &host->seconds[host->latest];
    for (size_t i = 0; i < CLOCK_SECONDS; i++)
        if (host->seconds[i].second == second)
            return &host->seconds[i];
    judge(host);
    host->latest = (host->latest + 1) % CLOCK_SECONDS;
    host->seconds[host->latest] = no_bounds;
    host->seconds[host->latest].second = second;
    return &host->seconds[host->latest];
}

void clocks_see_hop(struct clocks *clocks, uint16_t from, uint16_t to, int64_t least_ns, int64_t second)
{
    const uint16_t ends[] = {from, to};
    ptrdiff_t slots[] = {-1, -1};
    for (size_t i = 0; i < 2; i++) {
        const bool is_host = origin_table_get(clocks->origins, ends[i])->software;
        struct host_clock *host = is_host ? clocks_host_of(clocks, ends[i], second) : NULL;
        if (!host)
            continue;
        slots[i] = host - clocks->hosts.items;
        wrong_clock_see_hop(&host->wrong, least_ns, second * NS_PER_S);
    }
    if (slots[0] >= 0 && slots[1] >= 0)
        wrong_clock_see_negative_hop(&clocks->hosts.items[slots[0]].wrong, &clocks->hosts.items[slots[1]].wrong,
                                     least_ns);
}

void clocks_judge(struct clocks *clocks)
{
    for (size_t i = 0; i < clocks->hosts.count; i++)
        judge(&clocks->hosts.items[i]);
}

/* It is added to the table again each second, which keeps its index from going to another. */
static uint16_t corrected_origin(struct clocks *clocks, uint16_t origin, const struct host_clock *host, int64_t second)
{
    struct corrected_origin *corrected = &clocks->corrected[origin];
    const struct origin *uncorrected = origin_table_get(clocks->origins, origin);
    if (corrected->serial != uncorrected->serial || corrected->error_ns != host->error_ns ||
        corrected->second != second) {
        struct origin details = *uncorrected;
        details.error_ns = host->error_ns;
        *corrected = (struct corrected_origin){uncorrected->serial, host->error_ns, second,
                                               origin_table_add(clocks->origins, &details, (second + 1) * NS_PER_S)};
    }
    return corrected->origin;
}

void clocks_correct(struct clocks *clocks, struct journey_batch *batch)
{
    const size_t steps = batch->path->step_count;
    for (size_t row = 0; row < batch->count; row++) {
        const int64_t second = journey_times(batch, row)[0] / NS_PER_S;
        for (size_t i = row * steps; i < (row + 1) * steps; i++) {
            const uint16_t origin = batch->step_origins[i];
            const bool is_mark = batch->times_ns[i] != TIME_NONE && origin_table_get(clocks->origins, origin)->software;
            const struct host_clock *host = is_mark ? clocks_host_of(clocks, origin, second) : NULL;
            batch->corrections_ns[i] = 0;
            if (!host || !host->error_ns || batch->times_ns[i] + host->health.correction_ns < 0)
                continue;
            batch->corrections_ns[i] = (int32_t)host->health.correction_ns;
            batch->times_ns[i] += host->health.correction_ns;
            batch->step_origins[i] = corrected_origin(clocks, origin, host, second);
        }
    }
}

static void read_recent_bounds(const struct host_clock *host, int64_t now_ns, struct clock_health *shown)
{
    const int64_t now_second = now_ns / NS_PER_S, wrong_ns = host->wrong.is_wrong ? shown->apparent_ns : 0;
    shown->recent_low_ns = wrong_ns > 0 ? wrong_ns : INT64_MIN;
    shown->recent_high_ns = wrong_ns < 0 ? wrong_ns : INT64_MAX;
    for (const struct offset_bounds *bounds = host->seconds; bounds < host->seconds + CLOCK_SECONDS; bounds++) {
        if (wrong_ns || bounds->second < now_second - CLOCK_SECONDS || bounds->second > now_second + CLOCK_SECONDS)
            continue;
        shown->recent_low_ns = max_ns(shown->recent_low_ns, bounds->low_ns);
        shown->recent_high_ns = min_ns(shown->recent_high_ns, bounds->high_ns);
    }
}

void clocks_read(struct clocks *clocks, struct health *health)
{
    /* After a silence, a health tells of the second that the previous one began. */
    const int64_t told_ns = clocks->read_ns > 0 ? min_ns(clocks->read_ns, health->time_ns) : health->time_ns;
    clocks->read_ns = health->time_ns;
    health->clock_count = 0;
    for (const struct host_clock *host = clocks->hosts.items; host && host < clocks->hosts.items + clocks->hosts.count;
         host++) {
        struct clock_health shown = host->health;
        read_recent_bounds(host, told_ns, &shown);
        /* Its marks no longer join, so its bounds are old or absent. */
        if (host->wrong.is_wrong && shown.low_ns <= 0 && shown.high_ns >= 0) {
            shown.has_low = shown.apparent_ns > 0;
            shown.has_high = !shown.has_low;
            shown.low_ns = max_ns(shown.apparent_ns, 0);
            shown.high_ns = min_ns(shown.apparent_ns, 0);
        }
        if (shown.has_low || shown.has_high || shown.faults)
            health->clocks[health->clock_count++] = shown;
    }
}
