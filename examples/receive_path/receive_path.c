/*
 * A feed handler's receive path, to try `hopstitch profile` and `hopstitch diff` on. It knows nothing of the tap.
 * With -DVERSION=2 the symbol table has become shared, and each look-up takes a lock.
 *
 *     receive_path [PACKETS]
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef CHECKED_BYTES /* a larger number makes one function slower, with no extra call */
#define CHECKED_BYTES 256
#endif

/* Each stays a function of its own, so that the tap and Intel PT see the same calls. */
#if __has_attribute(noipa)
#define STAGE __attribute__((noipa)) static
#else
#define STAGE __attribute__((noinline)) static
#endif

enum { PACKET_BYTES = 1024, MESSAGES = 8, MESSAGE_BYTES = 32, PRICE_DIGITS = 12, SYMBOLS = 64, LEVELS = 16 };

struct quote {
    uint32_t symbol;
    uint64_t price;
};

static uint8_t packet[PACKET_BYTES];
static uint64_t books[SYMBOLS][LEVELS];
static uint32_t symbol_slots[SYMBOLS];

#if defined VERSION && VERSION == 2
static pthread_mutex_t symbols_mutex = PTHREAD_MUTEX_INITIALIZER;

STAGE uint32_t read_under_lock(const uint32_t *slot)
{
    pthread_mutex_lock(&symbols_mutex);
    uint32_t value = *slot;
    pthread_mutex_unlock(&symbols_mutex);
    return value;
}
#define READ_SLOT(slot) read_under_lock(slot)
#else
#define READ_SLOT(slot) (*(slot))
#endif

STAGE uint32_t checksum(const uint8_t *bytes)
{
    uint32_t sum = 2166136261U;
    for (size_t i = 0; i < CHECKED_BYTES; i++)
        sum = (sum ^ bytes[i % PACKET_BYTES]) * 16777619U;
    return sum;
}

STAGE uint32_t find_symbol(const uint8_t *name)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < 8; i++)
        hash = hash * 31 + name[i];
    return READ_SLOT(&symbol_slots[hash % SYMBOLS]) % SYMBOLS;
}

STAGE struct quote parse_quote(const uint8_t *message)
{
    struct quote quote = {find_symbol(message), 0};
    for (size_t i = 0; i < PRICE_DIGITS; i++)
        quote.price = quote.price * 10 + message[8 + i] % 10;
    return quote;
}

STAGE void update_book(struct quote quote)
{
    uint64_t *levels = books[quote.symbol], carried = quote.price;
    for (size_t i = 0; i < LEVELS; i++) {
        uint64_t displaced = levels[i];
        levels[i] = carried;
        carried = (displaced * 15 + carried) / 17;
    }
}

STAGE uint64_t fair_price(uint32_t symbol)
{
    uint64_t price = 0;
    for (size_t i = 0; i < 8 * LEVELS; i++)
        price = (price * 6 + books[symbol][i % LEVELS]) / 7;
    return price;
}

STAGE uint64_t on_packet(const uint8_t *bytes)
{
    uint64_t result = checksum(bytes);
    struct quote quote = {0};
    for (size_t i = 0; i < MESSAGES; i++) {
        quote = parse_quote(bytes + i * MESSAGE_BYTES);
        update_book(quote);
    }
    return result + fair_price(quote.symbol);
}

int main(int argc, char **argv)
{
    long packets = argc > 1 ? strtol(argv[1], NULL, 10) : 20000;
    uint64_t result = 0;
    for (uint32_t i = 0; i < SYMBOLS; i++)
        symbol_slots[i] = i;
    for (long i = 0; i < packets; i++) {
        packet[i * 37 % (MESSAGES * MESSAGE_BYTES)] += i | 1;
        result += on_packet(packet);
    }
    printf("%ld packets, digest %016llx\n", packets, (unsigned long long)result);
    return 0;
}
