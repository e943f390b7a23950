/* A binary protocol as data: its framing, and where each field of each message lies. */
#pragma once

#include "base/settings.h"
#include "collector/protocols/binary_field.h"
#include "collector/protocols/framing.h"

/* Fields at fixed offsets; in SBE, then repeating groups and variable data. */
struct block {
    struct binary_field *fields;
    size_t field_count;
    struct block_part *parts;
    size_t part_count;
};

/* A repeating group, or variable data. */
struct block_part {
    bool is_group;
    uint32_t header_bytes;
    struct binary_field count;        /* of entries or bytes. It has the part's name and version */
    struct binary_field entry_length; /* groups */
    struct block entry;
    bool is_secret;
};

/* SoupBinTCP uses one letter for up to three things, so the side is part of a message's key. */
enum side { SIDE_SERVER, SIDE_CLIENT, SIDE_SESSION, SIDE_COUNT };
enum { BYTE_KEYS = 1 << 8, MESSAGE_KEYS = 1 << 16 };

struct message_layout {
    uint32_t length; /* the least */
    uint8_t code;    /* from want_type */
    uint32_t key;
    char name[NAME_BYTES];
    const struct binary_field **wanted; /* by field code; the codec's to fill */
    struct block body;
};

/* Where the message header of an SBE schema has its numbers. */
struct sbe_header {
    uint32_t bytes, schema_id;
    struct binary_field block_length, schema, version;
};

struct layout {
    struct framing framing;
    struct message_layout **by_key; /* NULL for an unknown type */
    uint32_t key_count;             /* up to the highest that is known, and at least BYTE_KEYS */
    struct message_layout **messages;
    size_t message_count;
    struct block packet; /* the fields of the packet header, which every message has */
    struct block common; /* the fields that every message starts with */
    char timezone[NAME_BYTES];
    bool has_schema;
    struct sbe_header sbe;
};

struct shipped_layout {
    const char *name, *text;
};

/* The files of layouts/, then NULL. */
extern const struct shipped_layout shipped_layouts[];
/* In any letter case. */
const struct shipped_layout *shipped_layout_find(const char *name);

/* The file at `path` is laid over `base`. Either may be NULL. `layout` must be zeroed. */
int layout_load(struct layout *layout, const struct shipped_layout *base, const char *path, struct error *err);
/* Also after a failure to load. */
void layout_free(struct layout *layout);

/* NULL for an unknown type, or for -1. */
static inline struct message_layout *layout_find_message(const struct layout *layout, int key)
{
    return (uint32_t)key < layout->key_count ? layout->by_key[key] : NULL;
}

/* An empty message, in place of any that had the key. */
struct message_layout *layout_add_message(struct layout *layout, uint32_t key);
void layout_remove_messages(struct layout *layout);
/* In place of any field of the same name. */
void block_add_field(struct block *block, const struct binary_field *field);
const struct binary_field *block_find_field(const struct block *block, const char *name);
