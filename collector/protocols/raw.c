#include "collector/protocols/raw.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "base/memory.h"

enum raw_field {
    RAW_ID = FIELD_NUMERIC_ID,
    RAW_PAYLOAD_ID,
    RAW_SOURCE,
    RAW_DESTINATION,
    RAW_SOURCE_PORT,
    RAW_DESTINATION_PORT,
    RAW_LENGTH,
    RAW_FIELD_END
};

static const char *const field_names[RAW_FIELD_END] = {
    [RAW_ID] = "id",
    [RAW_PAYLOAD_ID] = "payload_id",
    [RAW_SOURCE] = "source",
    [RAW_DESTINATION] = "destination",
    [RAW_SOURCE_PORT] = "source_port",
    [RAW_DESTINATION_PORT] = "destination_port",
    [RAW_LENGTH] = "length",
};

static const char *const type_names[] = {NULL, "tcp", "udp", "icmp", "other"};

struct raw_codec {
    struct codec codec;
    char addresses[2][INET6_ADDRSTRLEN];
};

static uint8_t type_of(uint8_t ip_protocol)
{
    if (ip_protocol == IPPROTO_TCP || ip_protocol == IPPROTO_UDP)
        return ip_protocol == IPPROTO_TCP ? 1 : 2;
    return ip_protocol == IPPROTO_ICMP || ip_protocol == IPPROTO_ICMPV6 ? 3 : 4;
}

/* Leaves out what changes on the way: TTL, DSCP and ECN, checksums, and TCP's window and options. */
static uint64_t packet_id(const struct layers *layers)
{
    enum { TCP_SEQ = 4, TCP_FLAGS = 13, TCP_PLAIN_FLAGS = 0x3F };
    uint8_t header[56] = {layers->ip_protocol};
    store_le16(header + 2, layers->ip_id);
    store_le16(header + 4, layers->source_port);
    store_le16(header + 6, layers->destination_port);
    if (layers->ip_protocol == IPPROTO_TCP && layers->payload - layers->transport > TCP_FLAGS) {
        header[1] = layers->transport[TCP_FLAGS] & TCP_PLAIN_FLAGS;
        memcpy(header + 8, layers->transport + TCP_SEQ, 8);
    }
    memcpy(header + 16, layers->addresses, 2 * layers->address_bytes);
    return XXH3_64bits_withSeed(layers->payload, layers->payload_length, XXH3_64bits(header, sizeof header));
}

static void split(struct codec *codec, struct unit *unit)
{
    (void)codec;
    const struct layers *layers = unit->layers;
    unit->messages[unit->count++] = (struct message){.data = layers->payload,
                                                     .length = layers->payload_length,
                                                     .context = layers,
                                                     .unit = unit,
                                                     .numeric_id = packet_id(layers),
                                                     .type = type_of(layers->ip_protocol),
                                                     .flags = MESSAGE_HAS_NUMERIC_ID};
}

static int want_type(struct codec *codec, const char *name, struct error *err)
{
    (void)codec;
    for (size_t code = 1; code < COUNT_OF(type_names); code++)
        if (strcmp(type_names[code], name) == 0)
            return (int)code;
    return error_set(err, "raw has no type '%.80s'; allowed: tcp, udp, icmp, other", name);
}

static int want_field(struct codec *codec, const char *name, struct error *err)
{
    (void)codec;
    for (int code = RAW_ID; code < RAW_FIELD_END; code++)
        if (strcmp(field_names[code], name) == 0)
            return code;
    return error_set(err,
                     "raw has no field '%.80s'; allowed: id, payload_id, source, destination, source_port, "
                     "destination_port, length",
                     name);
}

static struct value address_text(struct raw_codec *raw, const struct layers *layers, size_t which)
{
    inet_ntop(layers->address_bytes == 4 ? AF_INET : AF_INET6, layers->addresses + which * layers->address_bytes,
              raw->addresses[which], INET6_ADDRSTRLEN);
    return value_text(raw->addresses[which], strlen(raw->addresses[which]));
}

static bool field(struct codec *codec, const struct message *message, int code, struct value *value)
{
    const struct layers *layers = message->context;
    switch (code) {
    case RAW_ID:
        *value = value_unsigned(message->numeric_id);
        return true;
    case RAW_PAYLOAD_ID:
        *value = value_unsigned(XXH3_64bits(message->data, message->length));
        return message->length;
    case RAW_SOURCE:
    case RAW_DESTINATION:
        *value = address_text((struct raw_codec *)codec, layers, code - RAW_SOURCE);
        return true;
    case RAW_SOURCE_PORT:
    case RAW_DESTINATION_PORT:
        *value = value_unsigned(code == RAW_SOURCE_PORT ? layers->source_port : layers->destination_port);
        return layers->ip_protocol == IPPROTO_TCP || layers->ip_protocol == IPPROTO_UDP;
    default:
        *value = value_unsigned(layers->payload_length + layers->payload_missing);
        return code == RAW_LENGTH;
    }
}

static bool time_field(struct codec *codec, const struct message *message, int code, int64_t near_ns, int64_t *time_ns)
{
    (void)codec, (void)message, (void)code, (void)near_ns, (void)time_ns;
    return false;
}

static void type_name(struct codec *codec, const struct message *message, char name[TYPE_NAME_BYTES])
{
    (void)codec;
    snprintf(name, TYPE_NAME_BYTES, "%s", type_names[message->type]);
}

static void each_field(struct codec *codec, const struct message *message, field_visitor *visit, void *context)
{
    struct value value;
    for (int code = RAW_ID; code < RAW_FIELD_END; code++)
        if (field(codec, message, code, &value))
            visit(context, field_names[code], &value);
}

static void close_codec(struct codec *codec)
{
    free(codec);
}

struct codec *raw_codec_open(void)
{
    struct raw_codec *raw = must_calloc(1, sizeof *raw);
    raw->codec = (struct codec){.split = split, CODEC_FUNCTIONS, .per_packet = true};
    return &raw->codec;
}
