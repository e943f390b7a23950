/* One direction of a TCP connection: segments in any order to frames, each with the time by which it had all shown. */
#pragma once

#include "base/incident.h"
#include "collector/protocols/codec.h"
#include "collector/stream_counters.h"
#include "collector/tcp/tcp_window.h"

enum { MAX_WINDOW_BYTES = 4 << 20, MAX_WINDOW_PIECES = 8192, REMEMBERED_HOLES = 4 };

/* Larger holes are not remembered, and no more than this is kept on either side of one. */
enum { OLD_HOLE_BYTES = 65536 };

struct tcp_frame {
    const uint8_t *data;
    uint32_t length;
    struct showing showing;
    struct codec_flow *state;
    int64_t copy_of_ns; /* TIME_NONE; or the later time that this frame was already given with */
};

struct reassembly;

/* What all the directions of one stream share. */
struct reassembly_hooks {
    void *context;
    void (*frame)(void *context, const struct reassembly *from, const struct tcp_frame *frame);
    void (*incident)(void *context, struct incident incident);
    bool (*dropped_between)(void *context, int64_t begin_ns, int64_t end_ns); /* by this appliance */
    struct codec *codec;
    struct stream_counters *counters;
    uint16_t stream;
};

/* A hole that was given up, with the broken frames on either side, in case its bytes come after all. */
struct old_hole {
    int64_t start, end;
    struct tcp_window window;
};

struct reassembly {
    const struct reassembly_hooks *hooks;
    struct tcp_window window; /* starts at the next frame */
    struct tcp_window past;   /* the latest frames that came in pieces, and copies, in case they must be retimed */
    int64_t acked;            /* how far the peer has acknowledged */
    int64_t sent, sent_ns;    /* how far either side has shown bytes to exist, and when that passed what was seen */
    int64_t last_ns;          /* of the latest bytes that came in order */
    bool searching, framed;   /* for a frame's start; whether one was ever found */
    bool in_hole_shadow;      /* skipped bytes belong with the newest old hole */
    bool may_have_resized;    /* for the owner to clear */
    struct codec_flow state;
    struct old_hole *holes; /* REMEMBERED_HOLES of them, newest first; or NULL */
    /* For the hooks. */
    uint64_t flow;
    struct ip_endpoint source, destination;
    uint16_t origin;
    uint8_t line;
};

/* `from_start` if `offset` is the connection's first byte. The reassembly must be zeroed or freed. */
void reassembly_begin(struct reassembly *reassembly, const struct reassembly_hooks *hooks, int64_t offset,
                      bool from_start);
void reassembly_free(struct reassembly *reassembly);
/* All but its hooks and its flow. Loads into one that has not been begun. */
void reassembly_carry(struct reassembly *reassembly, struct snapshot *snapshot);

/* Returns how many of the bytes were new. */
int64_t reassembly_add(struct reassembly *reassembly, struct piece piece, const uint8_t *data);
/* For a copy that carries an earlier time than one of the `originals`, which are the parts of it that came before. */
void reassembly_retime(struct reassembly *reassembly, struct piece copy, const uint8_t *data,
                       const struct piece *originals, size_t original_count);

/* The earliest sign of a hole that is still open, or INT64_MAX. */
int64_t reassembly_waiting_since(const struct reassembly *reassembly);
/* Gives up holes until none has been open since before `before_ns`. */
void reassembly_release(struct reassembly *reassembly, int64_t before_ns);
/* Gives up every hole, and an unfinished frame at the end. */
void reassembly_finish(struct reassembly *reassembly);
/* Without `past`. */
size_t reassembly_memory(const struct reassembly *reassembly);

static inline bool reassembly_may_be_waiting(const struct reassembly *reassembly)
{
    return reassembly->window.pieces.count || reassembly->sent > reassembly->window.start;
}

/* The bytes before `offset` were sent, as an acknowledgement or a FIN shows. */
static inline void reassembly_expect(struct reassembly *reassembly, int64_t offset, int64_t time_ns)
{
    if (offset <= reassembly->sent)
        return;
    if (reassembly->sent <= tcp_window_end(&reassembly->window))
        reassembly->sent_ns = time_ns;
    reassembly->sent = offset;
}
