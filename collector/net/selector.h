/* Picks the packets of each stream or line, and reads the time that a switch wrote into them. */
#pragma once

#include "base/settings.h"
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

/* A selector that took a packet. */
struct selector_match {
    uint16_t selector;
    uint16_t channel; /* or NO_CHANNEL */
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
struct stamp_reader *classifier_stamps(const struct classifier *classifier);

static inline struct stamp_format selector_stamp_format(const struct selector *selector)
{
    return (struct stamp_format){selector->timestamps, selector->trailer_fcs, selector->erspan_tick_ps};
}
