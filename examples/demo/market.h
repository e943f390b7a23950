/* A made-up market, as ITCH 5.0 over MoldUDP64. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MARKET_DATAGRAM_BYTES = 512, MARKET_MAX_MESSAGES = 8, SYMBOL_BYTES = 8 };

struct market {
    uint64_t seed, next_sequence, last_order;
    unsigned burst_left;
};

struct market_datagram {
    uint8_t bytes[MARKET_DATAGRAM_BYTES];
    size_t length;
    int first_line;   /* the one that is sent first */
    bool lost[2];     /* on each line */
    int64_t pause_ns; /* until the next */
};

struct quote {
    uint64_t sequence, since_midnight_ns;
    char symbol[SYMBOL_BYTES + 1];
    bool buy;
    uint32_t shares, price; /* the price has four implied decimals */
};

struct market_reader {
    const uint8_t *at, *end;
    uint64_t sequence; /* of the next message */
};

void market_start(struct market *market, uint64_t seed);
void market_next(struct market *market, int64_t now_ns, struct market_datagram *datagram);

struct market_reader market_read(const uint8_t *datagram, size_t length);
/* The next added order, skipping other messages. Returns false at the end of the datagram. */
bool market_next_quote(struct market_reader *reader, struct quote *quote);
