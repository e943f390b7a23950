#include "correlate/results/narrowing.h"

#include "base/memory.h"

static uint64_t hash_keys(uint64_t hash, const struct node *map, const char *const *keys)
{
    for (; *keys; keys++)
        hash = hash * UINT64_C(0x9E3779B97F4A7C15) + node_fingerprint(node_get(map, *keys));
    return hash;
}

uint64_t *narrowing_hash_streams(const struct stream_list *streams)
{
    static const char *const keys[] = {"filter",      "source", "interface", "vlan", "switch_device",
                                       "switch_port", "lines",  "channels",  NULL};
    uint64_t *hashes = must_calloc(streams->count + 1, sizeof *hashes);
    for (size_t i = 0; i < streams->count; i++)
        hashes[i] = hash_keys(streams->items[i].fingerprint, streams->items[i].codec.node, keys);
    return hashes;
}

static bool has_stream(const struct step_match *match, const uint64_t *stream_hashes, uint64_t wanted)
{
    EACH_STREAM(stream, &match->streams)
        if (stream_hashes[stream] == wanted)
            return true;
    return false;
}

static bool carry_step(const struct step_match *match, const uint64_t *stream_hashes, struct snapshot *snapshot)
{
    const uint64_t picking = hash_keys(0, match->node, (const char *const[]){"type", "where", NULL});
    bool is_narrower = (uint64_t)snapshot_number(snapshot, (int64_t)picking) != picking;
    if (!snapshot->is_loading)
        EACH_STREAM(stream, &match->streams)
            snapshot_number(snapshot, (int64_t)stream_hashes[stream]);
    while (snapshot->is_loading && !is_narrower && snapshot_has_more(snapshot))
        is_narrower = !has_stream(match, stream_hashes, (uint64_t)snapshot_number(snapshot, 0));
    return is_narrower;
}

bool narrowing_carry(const struct path_settings *path, const uint64_t *stream_hashes, struct snapshot *snapshot)
{
    struct snapshot_section all, one;
    bool is_narrower = false;
    if (!snapshot_begin(snapshot, &all, "what steps see"))
        return false;
    /* An open journey has its first step already. */
    for (size_t step = 1; step < path->step_count && snapshot_begin_item(snapshot, &one); step++) {
        is_narrower |= carry_step(&path->steps[step].match, stream_hashes, snapshot);
        snapshot_end(snapshot, &one);
    }
    snapshot_end(snapshot, &all);
    return is_narrower;
}
