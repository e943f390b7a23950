/* Picks the packets of each stream or line, and reads the time that a switch wrote into them. */
#pragma once

#include "base/settings.h"
#include "collector/net/flow_cache.h"
#include "collector/net/stamps.h"

enum { SELECT_ANY = -1, NO_CHANNEL = UINT16_MAX };

struct channel_address {
    struct ip_endpoint destination;
    uint16_t channel;
};

struct selector {
    const struct node *node; /* for errors; may be NULL */
    const char *filter;      /* libpcap syntax, for the innermost IP packet; NULL takes all */
    int64_t source, interface, vlan, switch_device, switch_port; /* each may be SELECT_ANY */
    enum switch_stamp timestamps;
    enum trailer_fcs trailer_fcs;
    int64_t erspan_tick_ps; /* 0: as the ERSPAN III header says */
    /* If there are any, only packets to one of them are taken. No two are equal. */
    const struct channel_address *channels;
    size_t channel_count;
};

struct selector_matches {
    const struct selector_match *items; /* in the selectors' order */
    size_t count;
};

struct classifier;

/* The selectors' channels must outlive it. A bad filter is an error at its selector's node. */
struct classifier *classifier_create(const struct selector *selectors, size_t count, struct error *err);
void classifier_free(struct classifier *classifier);

/* Valid until the next call. Its cost does not depend on the number of channels. */
struct selector_matches classifier_match(struct classifier *classifier, const struct packet *packet,
                                         const struct layers *layers);
/* Lasts as long as the classifier. */
const struct flow_cache *classifier_flows(const struct classifier *classifier);
struct stamp_reader *classifier_stamps(const struct classifier *classifier);

static inline struct stamp_format selector_stamp_format(const struct selector *selector)
{
    return (struct stamp_format){selector->timestamps, selector->trailer_fcs, selector->erspan_tick_ps};
}

/* What classifier_match gives, if the flow is known and has just one selector; else NULL. For a packet with a key. */
static inline const struct selector_match *flow_only_match(const struct flow_cache *flows, const struct packet *packet,
                                                           const struct layers *layers)
{
    const struct flow_entry *entry = flow_cache_find(flows, flow_cache_key(flows, packet, layers));
    return LIKELY(entry->count == 1 && flows->is_final) ? &entry->only : NULL;
}
