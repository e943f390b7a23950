/* The hosts' clocks in a snapshot. After a blind time they may have been set, so they are then learnt afresh. */
#include <string.h>

#include "correlate/clocks/clocks.h"

static int64_t configured_offset_ns(const struct stream_list *streams, const char *name)
{
    for (size_t i = 0; i < streams->host_count; i++)
        if (strcmp(streams->hosts[i].name, name) == 0)
            return streams->hosts[i].offset_ns;
    return 0;
}

static void carry_bound(int64_t *bound_ns, int64_t none, struct snapshot *snapshot)
{
    if (SNAPSHOT(snapshot, *bound_ns) != none)
        *bound_ns = max_ns(-TIME_LIMIT / 2, min_ns(*bound_ns, TIME_LIMIT / 2));
}

static void carry_host(struct host_clock *host, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, host->heard_second);
    host->latest = snapshot_bounded(snapshot, host->latest, CLOCK_SECONDS - 1);
    for (struct offset_bounds *bounds = host->seconds; bounds < host->seconds + CLOCK_SECONDS; bounds++) {
        SNAPSHOT(snapshot, bounds->second);
        carry_bound(&bounds->low_ns, INT64_MIN, snapshot);
        carry_bound(&bounds->high_ns, INT64_MAX, snapshot);
    }
    wrong_clock_carry(&host->wrong, snapshot);
    SNAPSHOT(snapshot, host->wrong_spells);
    SNAPSHOT(snapshot, host->health.fault);
    snapshot_total(snapshot, &host->health.faults);
    host->health.correction_ns = (int32_t)snapshot_number(snapshot, host->health.correction_ns);
    snapshot_time(snapshot, &host->error_ns);
    if (!host->correct)
        host->health.correction_ns = host->error_ns = 0;
}

void clocks_carry(struct clocks *clocks, struct snapshot *snapshot)
{
    struct snapshot_section list, item;
    if (!snapshot_holds(snapshot, RESUME_NEXT_FILE) || !snapshot_begin(snapshot, &list, "hosts' clocks"))
        return;
    for (size_t i = 0; (snapshot->is_loading || i < clocks->hosts.count) && snapshot_begin_item(snapshot, &item); i++) {
        char name[NAME_BYTES] = "";
        if (!snapshot->is_loading)
            memcpy(name, clocks->hosts.items[i].health.host, sizeof name);
        snapshot_text(snapshot, name, sizeof name);
        /* Its bounds are of marks that had the old `offset`. */
        const int64_t offset_ns = configured_offset_ns(clocks->streams, name);
        struct host_clock *host =
            snapshot_number(snapshot, offset_ns) == offset_ns ? clocks_host_named(clocks, name, 0) : NULL;
        if (host)
            carry_host(host, snapshot);
        snapshot_end(snapshot, &item);
    }
    snapshot_end(snapshot, &list);
    if (snapshot->is_loading)
        clocks_judge(clocks);
}
