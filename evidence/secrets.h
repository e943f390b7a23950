/* Masks the secret fields in payloads, by the protocols of the streams that take them. */
#pragma once

#include "collector/decode/stream_settings.h"

struct secrets;

/* Fails if the streams can no longer be set up, as when a schema file has gone. */
struct secrets *secrets_open(const struct stream_list *streams, struct error *err);
void secrets_close(struct secrets *secrets);

/* Starts on another datagram, or another direction of a connection. */
void secrets_begin_flow(struct secrets *secrets);
/* Shows it a packet of that flow. Every stream that takes one of them has a say. */
void secrets_add_packet(struct secrets *secrets, const struct packet *packet, const struct layers *layers);

/* Bytes of the flow without a hole: a datagram, or a stretch of TCP that may begin and end within messages. */
struct stretch {
    const uint8_t *bytes;
    size_t length;
    bool over_tcp, follows_syn;
    uint8_t *masked;  /* starts as a copy of `bytes` */
    uint8_t *unknown; /* set for each byte: 1 if it is masked only because its message cannot be read */
};

void secrets_mask(struct secrets *secrets, const struct stretch *stretch);
