/* Picks the packets of each stream or line, and reads the time that a switch wrote into them. */
#pragma once

#include "base/settings.h"
#include "collector/net/stamps.h"

enum { SELECT_ANY = -1 };

struct selector {
    const struct node *node; /* for errors; may be NULL */
    const char *filter;      /* libpcap syntax, for the innermost IP packet; NULL takes all */
    int64_t source, interface, vlan, switch_device, switch_port; /* each may be SELECT_ANY */
    enum switch_stamp timestamps;
    enum trailer_fcs trailer_fcs;
    int64_t erspan_tick_ps; /* 0: as the ERSPAN III header says */
};

struct classifier;

/* Takes at most MAX_SELECTORS. A bad filter is an error at its selector's node. */
struct classifier *classifier_create(const struct selector *selectors, size_t count, struct error *err);
void classifier_free(struct classifier *classifier);

/* Bit n is set if selector n takes the packet. */
uint64_t classifier_match(struct classifier *classifier, const struct packet *packet, const struct layers *layers);
/* True if that depends on nothing but a plain IPv4 packet's place, addresses, ports, flags, TTL and protocol. */
bool classifier_judges_flows(const struct classifier *classifier);
struct stamp_reader *classifier_stamps(const struct classifier *classifier);

static inline struct stamp_format selector_stamp_format(const struct selector *selector)
{
    return (struct stamp_format){selector->timestamps, selector->trailer_fcs, selector->erspan_tick_ps};
}
