/* The tapped processes that one agent has heard, and the marks that their threads dropped. */
#pragma once

#include "collector/decode/receiver.h"
#include "collector/decode/tap_codec.h"
#include "correlate/feeds/sequences.h"

struct sender {
    struct sender_health health;
    uint64_t sequence;      /* its key */
    uint64_t origin_serial; /* that the health's names are from */
    uint64_t process;       /* its process_bit */
    uint64_t next_number;   /* of its datagrams */
    int64_t last_packet_ns;
    bool was_heard, has_marked; /* which its totals cannot tell, since they may have started again */
};

struct tap_thread {
    uint64_t dropped;
    int64_t last_mark_ns;
    uint64_t run;
    uint32_t tid;
    uint16_t stream;
};

struct senders {
    const struct origin_table *origins;
    struct slot_table sender_slots, thread_slots;
    ARRAY_OF(struct sender) all; /* by slot */
    struct tap_thread *threads;
};

void senders_init(struct senders *senders, const struct origin_table *origins);
void senders_free(struct senders *senders);
/* For a datagram that is no copy. It adds a receipt to the findings. */
void senders_hear(struct senders *senders, struct sequences *sequences, struct channel *channel,
                  const struct tap_findings *findings, const struct arrival *arrival, const struct unit *unit,
                  int64_t now_ns);
/* For each of `all`. */
struct sender_health senders_read(struct sender *sender, struct sequences *sequences, int64_t now_ns);
/* Each saves the one in that slot. With NO_SLOT, it loads one as of that run, on a tap's `unnamed` channel. */
void senders_carry_one(struct senders *senders, int slot, const struct channel *channel, uint64_t run,
                       struct snapshot *snapshot);
void senders_carry_thread(struct senders *senders, int slot, const struct channel *channel, uint64_t run,
                          struct snapshot *snapshot);
