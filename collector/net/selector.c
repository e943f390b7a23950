/*
 * Nearly every filter looks only at addresses, ports and protocol, so its answer is the same for a whole flow. Each
 * compiled program is inspected for the bytes that it reads. If those are all in the cache's key, libpcap runs it once
 * for each distinct key; otherwise for every packet. Either way the answer is libpcap's own.
 */
#include "collector/net/selector.h"

#include <pcap/pcap.h>

#include "base/clock.h"
#include "base/limits.h"

enum {
    CACHE_BITS = 12,
    PLAIN_IPV4 = 0x45, /* the first byte of a header with no options: only such packets are cached */
    FLAGS_AT = 6,      /* fragment flags, TTL and protocol */
    ADDRESSES_AT = 12,
    KEYED_BYTES = IPV4_BYTES + 4, /* to the end of the ports */
    SNAP_LENGTH = 1 << 18,
};

struct cache_key {
    uint64_t addresses;
    uint64_t ports_and_flags;
    uint64_t place; /* source, interface and VLAN */
};

struct cache_entry {
    struct cache_key key;
    uint64_t matches;
};

struct classifier {
    struct cache_key mask;
    /* Sets of selectors. */
    uint64_t all;
    uint64_t uncached;  /* those whose filters read more than the key */
    uint64_t by_switch; /* those that name a switch's device or port */
    struct stamp_reader *stamps;
    struct selector selectors[MAX_SELECTORS];
    struct bpf_program programs[MAX_SELECTORS];
    struct cache_entry cache[1 << CACHE_BITS];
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

static struct cache_key key_of(const uint8_t *ip, const struct packet *packet, uint16_t vlan)
{
    return (struct cache_key){
        .addresses = load_le64(ip + ADDRESSES_AT),
        .ports_and_flags = (uint64_t)load_le32(ip + IPV4_BYTES) << 32 | load_le32(ip + FLAGS_AT),
        .place = (uint64_t)(1 + packet->any_source) << 40 /* never 0 */ | (uint64_t)packet->source << 32 |
                 (uint32_t)packet->interface << 16 | vlan,
    };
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
    if (fits) {
        struct cache_key mask = key_of(read, &(struct packet){0}, 0);
        classifier->mask.addresses |= mask.addresses;
        classifier->mask.ports_and_flags |= mask.ports_and_flags;
    }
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

struct classifier *classifier_create(const struct selector *selectors, size_t count, struct error *err)
{
    if (count > MAX_SELECTORS) {
        error_set(err, "there can be at most %d streams and lines", MAX_SELECTORS);
        return NULL;
    }
    struct classifier *classifier = must_calloc(1, sizeof *classifier);
    classifier->stamps = stamp_reader_create();
    for (size_t i = 0; i < count; i++) {
        const struct selector *selector = &selectors[i];
        uint64_t bit = UINT64_C(1) << i;
        classifier->selectors[i] = *selector;
        classifier->all |= bit;
        if (selector->switch_device != SELECT_ANY || selector->switch_port != SELECT_ANY)
            classifier->by_switch |= bit;
        if (!selector->filter)
            continue;
        if (compile(selector->filter, DLT_RAW, &classifier->programs[i], err) < 0) {
            explain_bad_filter(selector, err);
            classifier_free(classifier);
            return NULL;
        }
        if (!widen_key(classifier, selector->filter))
            classifier->uncached |= bit;
    }
    return classifier;
}

void classifier_free(struct classifier *classifier)
{
    if (!classifier)
        return;
    for (size_t i = 0; i < MAX_SELECTORS; i++)
        pcap_freecode(&classifier->programs[i]);
    stamp_reader_free(classifier->stamps);
    free(classifier);
}

static bool allows(int64_t wanted, int64_t found)
{
    return wanted == SELECT_ANY || wanted == found;
}

static uint64_t run_selectors(const struct classifier *classifier, uint64_t set, const struct packet *packet,
                              const struct layers *layers)
{
    uint64_t matches = 0;
    for (; set; set &= set - 1) {
        int i = __builtin_ctzll(set);
        const struct selector *selector = &classifier->selectors[i];
        const struct bpf_insn *program = classifier->programs[i].bf_insns;
        if ((packet->any_source || allows(selector->source, packet->source)) &&
            allows(selector->interface, packet->interface) && allows(selector->vlan, layers->vlan) &&
            (!program ||
             bpf_filter(program, layers->ip, layers->ip_length + layers->payload_missing, layers->ip_length)))
            matches |= UINT64_C(1) << i;
    }
    return matches;
}

static uint64_t narrow_by_switch(struct classifier *classifier, uint64_t matches, const struct packet *packet,
                                 const struct layers *layers)
{
    for (uint64_t set = matches & classifier->by_switch; set; set &= set - 1) {
        int i = __builtin_ctzll(set);
        const struct selector *selector = &classifier->selectors[i];
        struct stamp_reading reading;
        struct stamp_format format = selector_stamp_format(selector);
        if (!stamp_read(classifier->stamps, &format, packet, layers, &reading) ||
            !allows(selector->switch_device, reading.device) || !allows(selector->switch_port, reading.port))
            matches &= ~(UINT64_C(1) << i);
    }
    return matches;
}

static bool is_cacheable(const struct layers *layers)
{
    return layers->ip[0] == PLAIN_IPV4 && layers->ip_length >= KEYED_BYTES;
}

static uint64_t match_flow(struct classifier *classifier, const struct packet *packet, const struct layers *layers)
{
    struct cache_key key = key_of(layers->ip, packet, layers->vlan);
    key.addresses &= classifier->mask.addresses;
    key.ports_and_flags &= classifier->mask.ports_and_flags;
    uint64_t hash = key.addresses * UINT64_C(0xBF58476D1CE4E5B9) + key.place * UINT64_C(0x94D049BB133111EB) +
                    key.ports_and_flags * UINT64_C(0x9E3779B97F4A7C15);
    struct cache_entry *entry = &classifier->cache[hash >> (64 - CACHE_BITS)];
    if (UNLIKELY((entry->key.addresses ^ key.addresses) | (entry->key.ports_and_flags ^ key.ports_and_flags) |
                 (entry->key.place ^ key.place)))
        *entry = (struct cache_entry){
            key, run_selectors(classifier, classifier->all & ~classifier->uncached, packet, layers)};
    return entry->matches;
}

uint64_t classifier_match(struct classifier *classifier, const struct packet *packet, const struct layers *layers)
{
    uint64_t matches = is_cacheable(layers) ? match_flow(classifier, packet, layers) : 0;
    uint64_t unjudged = is_cacheable(layers) ? classifier->uncached : classifier->all;
    if (unjudged)
        matches |= run_selectors(classifier, unjudged, packet, layers);
    return classifier->by_switch ? narrow_by_switch(classifier, matches, packet, layers) : matches;
}

bool classifier_judges_flows(const struct classifier *classifier)
{
    return !(classifier->uncached | classifier->by_switch);
}

struct stamp_reader *classifier_stamps(const struct classifier *classifier)
{
    return classifier->stamps;
}
