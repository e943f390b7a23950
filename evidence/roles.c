#include "evidence/roles.h"

#include "collector/tcp/tcp.h"

enum { MAX_FRAGMENTS = 128, MAX_CONTEXT_PACKETS = 4096 };

enum shape { SHAPE_OTHER, SHAPE_FRAGMENT, SHAPE_WHOLE, SHAPE_LAST_FRAGMENT };

struct outline {
    uint64_t flow;
    enum shape shape;
    bool has_payload;
};

struct casting {
    const struct packet *packets;
    struct outline *outlines;
    uint32_t *roles;
    size_t count;
};

static struct outline *outline_packets(const struct packet *packets, size_t count)
{
    struct outline *outlines = must_calloc(count, sizeof *outlines);
    struct peeler *peeler = peeler_create();
    for (size_t i = 0; i < count; i++) {
        uint64_t fragments = peeler_counters(peeler)->fragments;
        struct layers layers;
        if (layers_peel(peeler, &packets[i], &layers)) {
            bool in_place = (uintptr_t)layers.ip - (uintptr_t)packets[i].data < packets[i].length;
            outlines[i] = (struct outline){flow_hash(&layers, false), in_place ? SHAPE_WHOLE : SHAPE_LAST_FRAGMENT,
                                           layers.payload_length > 0};
        } else if (peeler_counters(peeler)->fragments != fragments) {
            outlines[i].shape = SHAPE_FRAGMENT;
        }
    }
    peeler_free(peeler);
    return outlines;
}

/* `pieces` are latest first. */
static bool pieces_complete(const struct casting *casting, const size_t *pieces, size_t count, size_t left_out)
{
    struct peeler *peeler = peeler_create();
    struct layers layers;
    bool whole = false;
    while (count--)
        if (count != left_out)
            whole = layers_peel(peeler, &casting->packets[pieces[count]], &layers);
    peeler_free(peeler);
    return whole;
}

/* Asks the peeler which earlier fragments it needs, so that every tunnel and IP version works alike. */
static void add_earlier_fragments(const struct casting *casting, size_t last, uint32_t role)
{
    size_t pieces[MAX_FRAGMENTS] = {last}, count = 1;
    bool whole = false;
    for (size_t i = last; i-- && !whole && count < MAX_FRAGMENTS;) {
        if (casting->outlines[i].shape != SHAPE_FRAGMENT)
            continue;
        pieces[count++] = i;
        whole = pieces_complete(casting, pieces, count, SIZE_MAX);
    }
    for (size_t i = count; whole && --i;) {
        if (pieces_complete(casting, pieces, count, i))
            memmove(&pieces[i], &pieces[i + 1], (--count - i) * sizeof *pieces);
        else
            casting->roles[pieces[i]] |= role;
    }
}

static void add_role(const struct casting *casting, size_t index, uint32_t role)
{
    if ((casting->roles[index] & role) != role && casting->outlines[index].shape == SHAPE_LAST_FRAGMENT)
        add_earlier_fragments(casting, index, role);
    casting->roles[index] |= role;
}

static bool is_in_flow(const struct casting *casting, size_t index, uint64_t flow)
{
    return casting->outlines[index].shape >= SHAPE_WHOLE && casting->outlines[index].flow == flow;
}

static void add_own_packets(const struct casting *casting, const struct sighting *sighting)
{
    uint32_t role = 1U << sighting->step | (sighting->counted ? ROLE_COUNTED : 0);
    for (size_t i = sighting->first_packet; sighting->over_tcp && i < sighting->last_packet; i++)
        if (is_in_flow(casting, i, sighting->flow) && casting->outlines[i].has_payload)
            add_role(casting, i, role);
    add_role(casting, sighting->last_packet, role);
}

static void add_context(const struct casting *casting, const struct sighting *sighting, size_t depth)
{
    for (size_t i = sighting->first_packet, added = 0; i-- && added < depth;)
        if (is_in_flow(casting, i, sighting->flow)) {
            add_role(casting, i, ROLE_CONTEXT);
            added += casting->outlines[i].has_payload;
        }
    for (size_t i = sighting->last_packet + 1, added = 0; i < casting->count && added < depth; i++)
        if (is_in_flow(casting, i, sighting->flow) && casting->outlines[i].has_payload) {
            add_role(casting, i, ROLE_CONTEXT);
            added++;
        }
}

static uint32_t steps_decoded_alone(const struct casting *casting, const struct evidence_options *options,
                                    const struct evidence_query *query)
{
    struct buffer chosen = {0};
    for (size_t i = 0; i < casting->count; i++)
        if (casting->roles[i])
            buffer_append(&chosen, &casting->packets[i], sizeof(struct packet));
    struct located again;
    locate(&again, options, query, (struct packet *)chosen.data, chosen.length / sizeof(struct packet),
           &(struct error){0});
    uint32_t steps = again.steps;
    located_free(&again);
    buffer_free(&chosen);
    return steps;
}

bool roles_assign(uint32_t *roles, const struct evidence_options *options, const struct evidence_query *query,
                  const struct packet *packets, size_t count, const struct located *located)
{
    struct casting casting = {packets, outline_packets(packets, count), roles, count};
    for (size_t i = 0; i < located->count; i++)
        add_own_packets(&casting, &located->sightings[i]);
    uint32_t missing = located->steps & ~steps_decoded_alone(&casting, options, query);
    for (size_t depth = 1; missing && depth <= MAX_CONTEXT_PACKETS; depth *= 8) {
        for (size_t i = 0; i < located->count; i++)
            if (located->sightings[i].over_tcp && missing >> located->sightings[i].step & 1)
                add_context(&casting, &located->sightings[i], depth);
        missing = located->steps & ~steps_decoded_alone(&casting, options, query);
    }
    free(casting.outlines);
    return !missing;
}
