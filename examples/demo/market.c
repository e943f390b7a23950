#include "examples/demo/market.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "examples/demo/demo.h"

enum { MOLD_SEQUENCE_AT = 10, MOLD_COUNT_AT = 18, MOLD_HEADER_BYTES = 20, LENGTH_BYTES = 2 };
enum { LOCATE_AT = 1, TIME_AT = 5, ORDER_AT = 11, SIDE_AT = 19, SHARES_AT = 20, STOCK_AT = 24, PRICE_AT = 32 };
enum { ADD_BYTES = 36, DELETE_BYTES = 19 };

static const struct {
    char name[SYMBOL_BYTES + 1];
    uint32_t price;
} stocks[] = {
    {"ALFA    ", 1872500}, {"BRVO    ", 421000}, {"CHRL    ", 96400},
    {"DLTA    ", 3105000}, {"ECHO    ", 655500}, {"FXTR    ", 238800},
};

void market_start(struct market *market, uint64_t seed)
{
    *market = (struct market){.seed = seed, .next_sequence = 1};
}

static size_t write_message(struct market *market, int64_t now_ns, uint8_t *message)
{
    /* The lesser of two draws, so that the first stocks are the busiest. */
    uint32_t one = chance_below(&market->seed, COUNT_OF(stocks)),
             other = chance_below(&market->seed, COUNT_OF(stocks) + 3);
    uint32_t stock = one < other ? one : other;
    memset(message, 0, ADD_BYTES);
    store_be16(message + LOCATE_AT, stock + 1);
    store_be64(message + TIME_AT, (uint64_t)(now_ns % (86400 * NS_PER_S)) << 16); /* six bytes, since midnight UTC */
    if (market->last_order && chance_below(&market->seed, 4) == 0) {
        message[0] = 'D';
        store_be64(message + ORDER_AT, market->last_order);
        market->last_order = 0;
        return DELETE_BYTES;
    }
    message[0] = 'A';
    market->last_order = 7000000 + market->next_sequence;
    store_be64(message + ORDER_AT, market->last_order);
    message[SIDE_AT] = chance_below(&market->seed, 2) ? 'B' : 'S';
    store_be32(message + SHARES_AT, 100 * (1 + chance_below(&market->seed, 10)));
    memcpy(message + STOCK_AT, stocks[stock].name, SYMBOL_BYTES);
    store_be32(message + PRICE_AT, stocks[stock].price + 100 * chance_below(&market->seed, 40));
    return ADD_BYTES;
}

/* Line A is mostly first, B loses more than A, and once in a while both lose the same datagram. */
static void choose_fate(struct market *market, struct market_datagram *datagram)
{
    bool lost_on_both = chance_below(&market->seed, 30000) == 0;
    datagram->first_line = chance_below(&market->seed, 4) == 0;
    datagram->lost[0] = lost_on_both || chance_below(&market->seed, 10000) == 0;
    datagram->lost[1] = lost_on_both || chance_below(&market->seed, 2500) == 0;
    if (market->burst_left)
        market->burst_left--;
    else if (chance_below(&market->seed, 4000) == 0)
        market->burst_left = 12;
    datagram->pause_ns = market->burst_left ? 0 : NS_PER_US * (300 + chance_below(&market->seed, 3400));
}

void market_next(struct market *market, int64_t now_ns, struct market_datagram *datagram)
{
    unsigned count = market->burst_left ? MARKET_MAX_MESSAGES : 1 + chance_below(&market->seed, 2);
    memcpy(datagram->bytes, "DEMO000001", MOLD_SEQUENCE_AT);
    store_be64(datagram->bytes + MOLD_SEQUENCE_AT, market->next_sequence);
    store_be16(datagram->bytes + MOLD_COUNT_AT, count);
    uint8_t *at = datagram->bytes + MOLD_HEADER_BYTES;
    for (; count; count--, market->next_sequence++) {
        size_t length = write_message(market, now_ns, at + LENGTH_BYTES);
        store_be16(at, length);
        at += LENGTH_BYTES + length;
    }
    datagram->length = at - datagram->bytes;
    choose_fate(market, datagram);
}

struct market_reader market_read(const uint8_t *datagram, size_t length)
{
    if (length < MOLD_HEADER_BYTES)
        return (struct market_reader){datagram, datagram, 0};
    return (struct market_reader){datagram + MOLD_HEADER_BYTES, datagram + length,
                                  load_be64(datagram + MOLD_SEQUENCE_AT)};
}

bool market_next_quote(struct market_reader *reader, struct quote *quote)
{
    while (reader->end - reader->at > LENGTH_BYTES) {
        const uint8_t *message = reader->at + LENGTH_BYTES;
        uint16_t length = load_be16(reader->at);
        if (length > reader->end - message)
            return false;
        reader->at = message + length;
        uint64_t sequence = reader->sequence++;
        if (message[0] != 'A' || length < ADD_BYTES)
            continue;
        *quote = (struct quote){.sequence = sequence,
                                .since_midnight_ns = load_be64(message + TIME_AT) >> 16,
                                .buy = message[SIDE_AT] == 'B',
                                .shares = load_be32(message + SHARES_AT),
                                .price = load_be32(message + PRICE_AT)};
        for (size_t i = 0; i < SYMBOL_BYTES && message[STOCK_AT + i] != ' '; i++)
            quote->symbol[i] = (char)message[STOCK_AT + i];
        return true;
    }
    return false;
}
