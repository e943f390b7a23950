/* Takes the passwords out of the packets of an export, however TCP, fragments and tunnels have spread them. */
#pragma once

#include "collector/decode/stream_settings.h"

enum masking { MASKED_SECRET = 1, MASKED_UNKNOWN = 2 /* bytes that cannot be told from a secret */ };

/*
 * Changes the packets' bytes in place. Only those with a role are sure to be masked; the others help to read them.
 * Fills `maskings` with each packet's bits of enum masking.
 */
int mask_packets(const struct stream_list *streams, const struct packet *packets, const uint32_t *roles, size_t count,
                 uint8_t *maskings, struct error *err);
