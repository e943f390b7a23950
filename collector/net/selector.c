/*
 * Nearly every filter looks only at addresses, ports and protocol, so its answer is the same for a whole flow. Each
 * compiled program is inspected for the bytes that it reads. If those are all in the cache's key, libpcap runs it once
 * for each distinct key; otherwise for every packet. Either way the answer is libpcap's own.
 */
#include "collector/net/selector.h"

#include <pcap/pcap.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/slot_table.h"

enum {
    FIRST_CACHE_SIZE = 1 << 8,
    LAST_CACHE_SIZE = 1 << 19, /* a cache of that size starts again when it is half full */
    MOST_CACHED_SELECTIONS = 1 << 20,
    SNAP_LENGTH = 1 << 18,
};

struct compiled_selector {
    struct selector selector;
    struct bpf_program program;
    bool is_cached;              /* its filter reads no more than the key */
    struct slot_table addresses; /* a slot for each of its channels, in their order */
};

typedef ARRAY_OF(struct selector_match) selection_list;

struct classifier {
    struct flow_cache flows;
    selection_list cached, found;
    ARRAY_OF(uint16_t) uncached; /* selectors */
    struct stamp_reader *stamps;
    ARRAY_OF(struct compiled_selector) selectors;
};

static int compile(const char *filter, int link_type, struct bpf_program *program, struct error *err)
{
    pcap_t *pcap = pcap_open_dead(link_type, SNAP_LENGTH);
    if (!pcap)
        return error_set(err, "cannot start libpcap");
    int status = pcap_compile(pcap, program, filter, 1, PCAP_NETMASK_UNKNOWN);
    if (status < 0)
        error_set(err, "%s", pcap_geterr(pcap));
    pcap_close(pcap);
    return status < 0 ? -1 : 0;
}

/* Marks in `read` what an instruction loads from a plain IPv4 packet. False if that is beyond the key. */
static bool mark_loads(const struct bpf_insn *instruction, uint8_t read[KEYED_BYTES])
{
    unsigned code = instruction->code, mode = BPF_MODE(code);
    /* X may hold only the IP header's length, so that indexed loads are at known places. */
    if (BPF_CLASS(code) == BPF_LDX)
        return mode == BPF_MSH && instruction->k == 0;
    if (BPF_CLASS(code) == BPF_MISC)
        return BPF_MISCOP(code) != BPF_TAX;
    if (BPF_CLASS(code) != BPF_LD || mode == BPF_IMM || mode == BPF_MEM)
        return true;
    if (mode != BPF_ABS && mode != BPF_IND)
        return false;

    uint64_t start = (uint64_t)instruction->k + (mode == BPF_IND ? IPV4_BYTES : 0);
    uint64_t end = start + (BPF_SIZE(code) == BPF_W ? 4 : BPF_SIZE(code) == BPF_H ? 2 : 1);
    for (uint64_t at = start; at < end; at++) {
        if (at != 0 && !(at >= FLAGS_AT && at < FLAGS_AT + 4) && !(at >= ADDRESSES_AT && at < KEYED_BYTES))
            return false;
        read[at] = UINT8_MAX;
    }
    return true;
}

static void widen_mask(struct classifier *classifier, const uint8_t read[KEYED_BYTES])
{
    struct flow_key mask = flow_key_of(read, &(struct packet){0}, 0);
    classifier->flows.mask.addresses |= mask.addresses;
    classifier->flows.mask.ports_and_flags |= mask.ports_and_flags;
}

/* Compiled for IPv4 alone, a filter has no branches for IPv6, whose loads would widen the key. */
static bool widen_key(struct classifier *classifier, const char *filter)
{
    struct bpf_program program = {0};
    struct error ignored;
    if (compile(filter, DLT_IPV4, &program, &ignored) < 0)
        return false;
    uint8_t read[KEYED_BYTES] = {0};
    bool fits = true;
    for (size_t i = 0; i < program.bf_len && fits; i++)
        fits = mark_loads(&program.bf_insns[i], read);
    pcap_freecode(&program);
    if (fits)
        widen_mask(classifier, read);
    return fits;
}

static int explain_bad_filter(const struct selector *selector, struct error *err)
{
    struct error cause = *err, ignored;
    struct bpf_program program;
    const char *advice = "";
    if (compile(selector->filter, DLT_EN10MB, &program, &ignored) == 0) {
        pcap_freecode(&program);
        advice = "; a filter sees only the innermost IP packet, and a stream has its own key for `vlan`";
    }
    if (!selector->node)
        return error_set(err, "bad filter '%s': %s%s", selector->filter, cause.text, advice);
    const struct node *own = selector->node->kind == NODE_MAP ? node_get(selector->node, "filter") : NULL;
    return node_error(own ? own : selector->node, err, "'%s' is not a usable libpcap filter: %s%s", selector->filter,
                      cause.text, advice);
}

static bool is_by_switch(const struct selector *selector)
{
    return selector->switch_device != SELECT_ANY || selector->switch_port != SELECT_ANY;
}

static uint64_t address_key(const struct ip_endpoint *endpoint)
{
    return XXH3_64bits(endpoint, sizeof *endpoint);
}

static void index_channels(struct classifier *classifier, struct compiled_selector *compiled)
{
    static const uint8_t destination[KEYED_BYTES] = {[FLAGS_AT + 3] = UINT8_MAX,
                                                     [ADDRESSES_AT + 4 ... IPV4_BYTES - 1] = UINT8_MAX,
                                                     [IPV4_BYTES + 2 ... KEYED_BYTES - 1] = UINT8_MAX};
    widen_mask(classifier, destination);
    slot_table_init(&compiled->addresses, MAX_CHANNELS);
    for (size_t i = 0; i < compiled->selector.channel_count; i++)
        slot_table_claim(&compiled->addresses, address_key(&compiled->selector.channels[i].destination),
                         &(bool){false});
}

struct classifier *classifier_create(const struct selector *selectors, size_t count, struct error *err)
{
    struct classifier *classifier = must_calloc(1, sizeof *classifier);
    classifier->stamps = stamp_reader_create();
    classifier->flows = (struct flow_cache){.entries = must_calloc(FIRST_CACHE_SIZE, sizeof(struct flow_entry)),
                                            .last = FIRST_CACHE_SIZE - 1,
                                            .is_final = true};
    for (size_t i = 0; i < count; i++) {
        const struct selector *selector = &selectors[i];
        struct compiled_selector *compiled = ARRAY_PUSH(classifier->selectors);
        *compiled = (struct compiled_selector){*selector};
        if (selector->filter && compile(selector->filter, DLT_RAW, &compiled->program, err) < 0) {
            explain_bad_filter(selector, err);
            classifier_free(classifier);
            return NULL;
        }
        if (selector->channels)
            index_channels(classifier, compiled);
        compiled->is_cached = !selector->filter || widen_key(classifier, selector->filter);
        if (!compiled->is_cached)
            *ARRAY_PUSH(classifier->uncached) = i;
        classifier->flows.is_final &= compiled->is_cached && !is_by_switch(selector);
    }
    return classifier;
}

void classifier_free(struct classifier *classifier)
{
    if (!classifier)
        return;
    for (size_t i = 0; i < classifier->selectors.count; i++) {
        pcap_freecode(&classifier->selectors.items[i].program);
        slot_table_free(&classifier->selectors.items[i].addresses);
    }
    stamp_reader_free(classifier->stamps);
    free(classifier->selectors.items);
    free(classifier->uncached.items);
    free(classifier->cached.items);
    free(classifier->found.items);
    free(classifier->flows.entries);
    free(classifier);
}

static bool allows(int64_t wanted, int64_t found)
{
    return wanted == SELECT_ANY || wanted == found;
}

/* Adds the selector to `list` if all but its switch's device and port allow the packet. */
static void run_selector(struct classifier *classifier, size_t index, const struct packet *packet,
                         const struct layers *layers, selection_list *list)
{
    struct compiled_selector *compiled = &classifier->selectors.items[index];
    const struct selector *selector = &compiled->selector;
    const struct bpf_insn *program = compiled->program.bf_insns;
    if (!(packet->any_source || allows(selector->source, packet->source)) ||
        !allows(selector->interface, packet->interface) || !allows(selector->vlan, layers->vlan) ||
        (program && !bpf_filter(program, layers->ip, layers->ip_length + layers->payload_missing, layers->ip_length)))
        return;
    uint16_t channel = NO_CHANNEL;
    if (selector->channels) {
        struct ip_endpoint destination = layers_endpoint(layers, true);
        int slot = slot_table_find(&compiled->addresses, address_key(&destination));
        if (slot == NO_SLOT || layers->ip_protocol != IPPROTO_UDP)
            return;
        channel = selector->channels[slot].channel;
    }
    *ARRAY_PUSH(*list) = (struct selector_match){index, channel};
}

static void make_cache_room(struct classifier *classifier)
{
    struct flow_cache *flows = &classifier->flows;
    struct flow_entry *old = flows->entries;
    const size_t size = flows->last + 1;
    const bool starts_again =
        (size == LAST_CACHE_SIZE && flows->count >= size / 2) || classifier->cached.count > MOST_CACHED_SELECTIONS;
    /* It is kept sparse, since each flow that has to probe further costs a mispredicted branch. */
    if (!starts_again && (flows->count < size / 8 || size == LAST_CACHE_SIZE))
        return;
    flows->last += starts_again ? 0 : size;
    flows->entries = must_calloc(flows->last + 1, sizeof *old);
    for (size_t i = 0; i < size && !starts_again; i++)
        if (old[i].key.place)
            *flow_cache_find(flows, old[i].key) = old[i];
    if (starts_again)
        flows->count = classifier->cached.count = 0;
    free(old);
}

static __attribute__((noinline)) struct flow_entry *learn_flow(struct classifier *classifier, struct flow_key key,
                                                               const struct packet *packet, const struct layers *layers)
{
    make_cache_room(classifier);
    const size_t first = classifier->cached.count;
    for (size_t i = 0; i < classifier->selectors.count; i++)
        if (classifier->selectors.items[i].is_cached)
            run_selector(classifier, i, packet, layers, &classifier->cached);
    struct flow_entry *entry = flow_cache_find(&classifier->flows, key);
    *entry = (struct flow_entry){key, classifier->cached.count - first, .first = first};
    if (entry->count == 1)
        entry->only = classifier->cached.items[--classifier->cached.count];
    classifier->flows.count++;
    return entry;
}

static bool switch_allows(struct classifier *classifier, const struct selector *selector, const struct packet *packet,
                          const struct layers *layers)
{
    struct stamp_reading reading;
    struct stamp_format format = selector_stamp_format(selector);
    return !is_by_switch(selector) ||
           (stamp_read(classifier->stamps, &format, packet, layers, &reading) &&
            allows(selector->switch_device, reading.device) && allows(selector->switch_port, reading.port));
}

/* `of_flow` is the cache's answer, or NULL if it has none for such a packet. */
static __attribute__((noinline)) struct selector_matches judge_packet(struct classifier *classifier,
                                                                      const struct selector_matches *of_flow,
                                                                      const struct packet *packet,
                                                                      const struct layers *layers)
{
    selection_list *found = &classifier->found;
    found->count = 0;
    size_t next = 0;
    for (size_t i = 0; i < (of_flow ? classifier->uncached.count : classifier->selectors.count); i++) {
        size_t index = of_flow ? classifier->uncached.items[i] : i;
        for (; of_flow && next < of_flow->count && of_flow->items[next].selector < index; next++)
            *ARRAY_PUSH(*found) = of_flow->items[next];
        run_selector(classifier, index, packet, layers, found);
    }
    for (; of_flow && next < of_flow->count; next++)
        *ARRAY_PUSH(*found) = of_flow->items[next];
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++)
        if (switch_allows(classifier, &classifier->selectors.items[found->items[i].selector].selector, packet, layers))
            found->items[kept++] = found->items[i];
    return (struct selector_matches){found->items, kept};
}

struct selector_matches classifier_match(struct classifier *classifier, const struct packet *packet,
                                         const struct layers *layers)
{
    if (UNLIKELY(!flow_has_key(layers)))
        return judge_packet(classifier, NULL, packet, layers);
    const struct flow_key key = flow_cache_key(&classifier->flows, packet, layers);
    const struct flow_entry *entry = flow_cache_find(&classifier->flows, key);
    if (UNLIKELY(!entry->key.place))
        entry = learn_flow(classifier, key, packet, layers);
    struct selector_matches of_flow = {
        LIKELY(entry->count <= 1) ? &entry->only : classifier->cached.items + entry->first, entry->count};
    return LIKELY(classifier->flows.is_final) ? of_flow : judge_packet(classifier, &of_flow, packet, layers);
}

const struct flow_cache *classifier_flows(const struct classifier *classifier)
{
    return &classifier->flows;
}

struct stamp_reader *classifier_stamps(const struct classifier *classifier)
{
    return classifier->stamps;
}
