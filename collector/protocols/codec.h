/*
 * One protocol on one stream: bytes to messages, and messages to fields. A codec belongs to one thread. It knows
 * nothing of reassembly, copies or paths, and it reads a field only when asked.
 */
#pragma once

#include <stdbool.h>

#include "base/document.h"
#include "base/value.h"
#include "collector/net/layers.h"
#include "collector/protocols/column.h"

enum {
    MAX_UNIT_MESSAGES = 32768, /* a datagram cannot hold more */
    MAX_UNIT_BYTES = 1 << 20,  /* on TCP */
    MAX_WANTED_TYPES = 255,
    TYPE_NAME_BYTES = 256,
    MASK_BYTE = '*',
};

/* These field codes are the same in every codec, so that the packet path can read them with no call. */
enum { FIELD_SEQ, FIELD_NUMERIC_ID, FIELD_FIRST_FREE };

enum message_flag {
    MESSAGE_HAS_SEQ = 1,          /* `seq` is the value of the field with code FIELD_SEQ */
    MESSAGE_HAS_NUMERIC_ID = 2,   /* `numeric_id` is the value of the field with code FIELD_NUMERIC_ID */
    MESSAGE_UNKNOWN_TYPE = 4,     /* in no layout: it was skipped by its length */
    MESSAGE_RESENT = 8,           /* the protocol itself shows it to be a copy of one already seen */
    MESSAGE_EVICTED_SESSION = 16, /* its session took the place of another, whose resends now count as new */
    MESSAGE_UNJUDGED_RESEND = 32, /* a resend, from among numbers that have been forgotten */
    MESSAGE_IS_ENTRY = 64,        /* it stands for one entry of a repeating group: see `entries` */
};

struct message {
    const uint8_t *data;
    const void *context; /* the codec's own */
    const struct unit *unit;
    uint64_t seq, numeric_id;
    uint64_t entry;  /* with MESSAGE_IS_ENTRY: the codec's own way to find it */
    int64_t time_ns; /* of a tap mark; otherwise the codec's own */
    uint32_t length;
    uint16_t origin; /* likewise */
    uint8_t type;    /* the code from want_type, or 0 if nobody asked for this type */
    uint8_t flags;
};

enum { MESSAGE_FAULTS = MESSAGE_UNKNOWN_TYPE | MESSAGE_RESENT | MESSAGE_EVICTED_SESSION | MESSAGE_UNJUDGED_RESEND };

enum numbering {
    NUMBERING_NONE,
    NUMBERING_MESSAGES, /* message i has the number first + i */
    NUMBERING_UNITS,    /* the whole unit has the number `first` */
};

enum malformation { WELL_FORMED, MALFORMED_SHORT, MALFORMED_HEADER, MALFORMED_LENGTH, MALFORMED_CHECKSUM };

/* What a protocol remembers about one direction of a TCP connection. Zeroed at first, and after lost bytes. */
struct codec_flow {
    uint64_t words[4];
};

static inline void codec_flow_carry(struct codec_flow *flow, struct snapshot *snapshot)
{
    for (size_t i = 0; i < COUNT_OF(flow->words); i++)
        SNAPSHOT(snapshot, flow->words[i]);
}

/* One datagram, or one frame of a TCP stream. */
struct unit {
    /* Given to `split`. */
    const uint8_t *data;
    uint32_t length;
    int64_t time_ns;
    const struct layers *layers; /* of the datagram; NULL on TCP */
    struct codec_flow *flow;     /* NULL for a datagram */
    struct message *messages;    /* room for MAX_UNIT_MESSAGES */
    /* The caller's own. */
    const struct message_route *route;
    uint64_t details;
    int64_t watermark_ns;
    uint64_t scope; /* these two only with look-ups: see lookups_begin_unit */
    uint32_t answers_end;

    /* Set by `split`; the caller has zeroed them. */
    uint32_t count;
    enum numbering numbering;
    uint64_t session; /* tells apart the sequences at one destination: a session, unit or channel, or its hash */
    uint64_t first;   /* a heartbeat has NUMBERING_MESSAGES, no messages, and the next number here */
    enum malformation malformed; /* the messages before the fault still count */
    uint8_t message_flags;       /* all its messages' MESSAGE_FAULTS */
};

/* What a datagram's header alone says. */
struct unit_number {
    uint64_t session, first;
};

/* Besides these, `frame` returns the length of the whole frame at `data`. */
enum { FRAME_NEEDS_MORE = 0, FRAME_INVALID = -1 };

typedef void field_visitor(void *context, const char *name, const struct value *value);

struct codec {
    /*
     * NULL if the protocol does not run over TCP. After FRAME_INVALID the caller skips a byte and tries again with
     * `searching` set, as it does when it joins mid-stream: then only a convincing frame may be accepted.
     */
    int (*frame)(struct codec *codec, const uint8_t *data, size_t length, bool searching);
    /*
     * The messages' fields can be read for as long as the unit and its bytes last, whatever is split meanwhile. A tap's
     * only until the next `split`.
     */
    void (*split)(struct codec *codec, struct unit *unit);
    /*
     * Reads no more than a datagram's header, so that a copy need not be split. False unless it has a sequence number.
     * NULL if `split` has to see every datagram.
     */
    bool (*number)(struct codec *codec, const uint8_t *data, size_t length, struct unit_number *number);

    /* At start-up. The same name gives the same code: 1 to MAX_WANTED_TYPES for a type. -1 says what is allowed. */
    int (*want_type)(struct codec *codec, const char *name, struct error *err);
    int (*want_field)(struct codec *codec, const char *name, struct error *err);

    /* False if the message has no such field. A password reads as a fixed mask. */
    bool (*field)(struct codec *codec, const struct message *message, int field, struct value *value);
    /* The same for up to COLUMN_ROWS messages. NULL stands for a loop over `field`. */
    void (*column)(struct codec *codec, const struct message *const *messages, size_t count, int field,
                   struct field_column *column);
    /* A field that holds a time, as UTC: one that counts from a local midnight is put on the day nearest `near_ns`. */
    bool (*time_field)(struct codec *codec, const struct message *message, int field, int64_t near_ns,
                       int64_t *time_ns);

    /*
     * For a field that repeats; NULL if none can. Writes a copy of the message for each entry of the innermost group
     * that has the field, and returns how many, which is at most MAX_UNIT_MESSAGES. Of such a copy, `field` and
     * `time_field` read its entry, or else the entries around it, or else the message, and never another entry.
     * Returns 0 if the message has the field in no more than one entry and is best read whole.
     */
    size_t (*entries)(struct codec *codec, const struct message *message, int field, struct message *entries);

    /* For showing a message. */
    void (*type_name)(struct codec *codec, const struct message *message, char name[TYPE_NAME_BYTES]);
    void (*each_field)(struct codec *codec, const struct message *message, field_visitor *visit, void *context);

    /*
     * Fills the secret fields in `copy`, which has the bytes of this datagram or TCP frame, with MASK_BYTE, and keeps
     * the protocol's own checksum right. NULL if the protocol has no secrets.
     */
    void (*mask)(struct codec *codec, const uint8_t *data, size_t length, bool over_tcp, uint8_t *copy);

    /*
     * What it remembers besides its connections' `codec_flow`; NULL if nothing. Unless it `spans_connections`, each of
     * a stream's codecs loads what each of the old ones saved.
     */
    void (*carry)(struct codec *codec, struct snapshot *snapshot);

    void (*close)(struct codec *codec);

    /* Every IP packet is one unit, TCP segments and other IP protocols included. Nothing is reassembled. */
    bool per_packet;
    /* It remembers things from one connection to the next, so all of its stream has to meet one codec. */
    bool spans_connections;
    /* NULL unless the config gives its stream derived fields: see collector/lookups/lookups.h. */
    struct lookups *lookups;
};

/* One row of a column, by `field`. */
static inline void codec_read_cell(struct codec *codec, const struct message *message, int field,
                                   struct field_column *column, size_t row)
{
    struct value value;
    if (!codec->field(codec, message, field, &value))
        column_set_absent(column, row);
    else if (value.kind == VALUE_TEXT)
        column_set_text(column, row, value.text.bytes, value.text.length);
    else
        column_set_value(column, row, &value);
}

/* For a codec's initialiser: the functions that all have, which its file defines under their own names. */
#define CODEC_FUNCTIONS                                                                         \
    .want_type = want_type, .want_field = want_field, .field = field, .time_field = time_field, \
    .type_name = type_name, .each_field = each_field, .close = close_codec

struct codec_settings {
    const struct node *node; /* the stream, for errors; NULL on the command line */
    const char *protocol;    /* in any letter case; NULL when `layout` stands alone */
    const char *schema;      /* path of an SBE schema, or NULL */
    const char *layout;      /* path of the user's layout file, or NULL */
    const char *timezone;    /* of times since midnight; NULL for the layout's own */
};

/* Any protocol but `tap`, which has tap_codec.h. */
struct codec *codec_open(const struct codec_settings *settings, struct error *err);
/* Puts the file and line of the stream's `key` before the error, if there is a config. Returns -1. */
int codec_blame(const struct codec_settings *settings, const char *key, struct error *err);
