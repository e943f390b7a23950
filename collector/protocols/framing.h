/* How a binary protocol cuts bytes into packets, and packets into messages. */
#pragma once

#include "collector/protocols/codec.h"

struct layout;
struct layout_codec;

/* A number in a header. It has size 0 if the framing has none. */
struct header_number {
    uint16_t offset, size;
    int32_t plus; /* lengths: what to add to get the whole, counted from the start of the packet or message */
};

enum type_style { TYPE_LETTER, TYPE_DECIMAL, TYPE_HEX };

struct framing {
    const char *name;
    void (*split)(struct codec *codec, struct unit *unit);
    bool big_endian;
    bool type_little_endian; /* even if the framing is not */

    /* Counted from the start of a datagram or TCP frame. With no header, a TCP frame is one message. */
    uint32_t header_bytes;
    struct header_number magic, packet_length, count, seq, session;
    uint64_t magic_value;
    enum numbering numbering;

    /* With no length, a message is as long as its layout says, or else fills the packet. */
    struct header_number message_length;
    uint32_t prefix_bytes;     /* before the byte from which a layout counts its offsets */
    struct header_number type; /* counted as a layout counts */
    enum type_style type_style;

    bool has_sides;        /* SoupBinTCP */
    bool zero_unsequenced; /* the sequence number 0 means that there is none */
    bool carries_sbe;
    bool (*number)(struct codec *codec, const uint8_t *data, size_t length, struct unit_number *number);
};

/* Ends with NULL. */
extern const struct framing *const framings[];
/* A `split` that takes its numbers from the codec's own framing. */
void framing_split_any(struct codec *codec, struct unit *unit);

/* Likewise a `number`. */
bool framing_number_any(struct codec *codec, const uint8_t *data, size_t length, struct unit_number *number);
/* Likewise a `carry`. */
void framing_carry(struct codec *base, struct snapshot *snapshot);
bool framing_runs_on_tcp(const struct layout *layout);
int framing_frame(struct codec *codec, const uint8_t *data, size_t length, bool searching);

/* The key, without its side, of a type as users write it; or -1. */
int framing_parse_type(const struct framing *framing, const char *text);
void framing_spell_type(const struct framing *framing, uint32_t key, char name[TYPE_NAME_BYTES]);
/* -1 if the message is too short to have a type. */
int framing_key_of(const struct layout *layout, const struct message *message);
