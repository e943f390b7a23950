/*
 * A decode agent: its share of the channels, connections and tap runs, from packets to events. It reassembles TCP,
 * drops copies, runs the codecs and the steps' matchers, and keeps its share of each stream's health. One thread at a
 * time.
 */
#pragma once

#include "collector/decode/receiver.h"
#include "collector/decode/step_matcher.h"
#include "correlate/feeds/findings.h"
#include "correlate/feeds/verdict.h"
#include "correlate/results/health_draft.h"

/* One datagram or TCP frame, as it is decoded. */
struct decoded {
    size_t stream, line;
    struct codec *codec;
    const struct unit *unit;
    /* The numbers (from 0, in the order received) of the first and last packets that carried any of its bytes. */
    uint64_t first_packet, last_packet;
    uint64_t flow; /* the same for all that goes in one direction between two ports; see flow_hash */
    const struct copy_verdict *verdicts;
};

/* Sees copies too. A wire message's time is the unit's; a tap mark's is its own. Both include `offset`. */
typedef void unit_visitor(void *context, const struct decoded *decoded);

/* Whether the unit's message with that index is a copy. One that its protocol shows to be resent has no original. */
static inline struct copy_verdict decoded_verdict(const struct decoded *decoded, size_t index)
{
    const struct copy_verdict *verdict = decoded->verdicts;
    while (verdict->end <= index)
        verdict++;
    if (decoded->unit->messages[index].flags & MESSAGE_RESENT && verdict->kind == COPY_NONE)
        return (struct copy_verdict){index + 1, COPY_LATER, .original_ns = TIME_NONE};
    return *verdict;
}

struct agent_options {
    const struct stream_list *streams;
    int64_t lateness_ns;
    struct origin_table *origins;
    size_t index, agent_count, receiver_count;
    /* Packets go to their lines' burst meters on this many shards, by routes from this one on. 0 for no meters. */
    size_t shard_count;
    uint32_t first_burst_route;
    bool second_agent_has_tcp;
};

/* All that one agent gives for one round. */
struct agent_output {
    struct event_output events;
    struct findings findings;
    struct buffer orders; /* of order_messages */
};

void agent_output_init(struct agent_output *output, size_t shard_count);
void agent_output_clear(struct agent_output *output, size_t shard_count);
void agent_output_free(struct agent_output *output, size_t shard_count);

struct agent;

/* Opens the codecs. */
struct agent *agent_create(const struct agent_options *options, struct error *err);
/* Takes NULL. */
void agent_free(struct agent *agent);
struct codec *agent_codec(const struct agent *agent, size_t stream);
/* For each stream; valid as long as the agent. */
const struct stream_traits *agent_traits(const struct agent *agent);
const struct stream_counters *agent_counters(const struct agent *agent);

/* Before the first packet. The agent keeps the matcher, and the caller gives it its route. NULL on failure. */
struct step_matcher *agent_add_step(struct agent *agent, size_t stream, const struct step_match *match,
                                    struct error *err);
/* Before the first packet: reads the order messages of the streams that have `orders`. */
int agent_read_orders(struct agent *agent, struct error *err);
/* Before the first packet. Every unit is then split, copy or not, and has its `route`. */
void agent_set_visitor(struct agent *agent, unit_visitor *visit, void *context);

/* Each stream's are taken in their order. */
void agent_take(struct agent *agent, const struct arrival *arrivals, size_t count, struct agent_output *output);
/* For every round of every receiver, after its arrivals. */
void agent_see_drops(struct agent *agent, size_t receiver, const struct reception *reception);
/* Event time has come to a checkpoint. All its events from before `progress_ns` less `lateness` have then been given.
 */
void agent_advance(struct agent *agent, int64_t progress_ns, struct agent_output *output);
/* Gives up every hole and gap. Unless the input has ended, event time may then be anything. */
void agent_end_clock(struct agent *agent, int64_t progress_ns, bool ends_input, struct agent_output *output);
/* Adds its share. The caller has the draft's lock. */
void agent_read(struct agent *agent, struct health_draft *draft);
/*
 * All agents together, between rounds. Takes sections of its own. Loads into new agents, any number of them, giving
 * each what `receiver` will give it the packets of. That has been loaded already.
 */
void agents_carry(struct agent *const *agents, size_t count, const struct receiver *receiver,
                  struct snapshot *snapshot);
