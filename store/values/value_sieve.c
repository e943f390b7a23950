#include "store/values/value_sieve.h"

#include "store/ingest/rows.h"

/* About one chunk in a hundred then passes without having the value. */
enum { VALUES_PER_WORD = 2 };

static uint32_t bits_of(uint32_t key)
{
    const uint32_t mixed = key * 2654435761U;
    return 1U << (mixed >> 27) | 1U << (mixed >> 22 & 31) | 1U << (mixed >> 17 & 31) | 1U << (mixed >> 12 & 31);
}

void value_sieve_write(const struct value_table *table, struct buffer *out)
{
    if (!table->places.count) {
        row_null(out);
        return;
    }
    const uint32_t words = table->places.count / VALUES_PER_WORD | 1;
    uint8_t *sieve = memset(row_field(out, words * sizeof(uint32_t)), 0, words * sizeof(uint32_t));
    for (uint32_t number = 1; number <= table->places.count; number++) {
        size_t length;
        const char *text = value_table_text(table, number, &length);
        const uint32_t key = text_key(text, length);
        uint8_t *word = sieve + key % words * sizeof(uint32_t);
        store_be32(word, load_be32(word) | bits_of(key));
    }
}
