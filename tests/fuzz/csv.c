/* A look-up's CSV file. Whatever is accepted has to find each of its own rows, and any refusal has to name a line. */
#include <ctype.h>

#include "collector/lookups/fixed_table.h"
#include "collector/lookups/key.h"
#include "tests/fuzz/fuzz.h"

static bool finds_first_key(const struct fixed_table *table, const struct fixed_row *row, struct value *value)
{
    if (table->match != MATCH_SUBNET)
        return fixed_table_find(table, row->low, value);
    struct ip_endpoint address = {.address_bytes = row->is_ipv6 ? 16 : 4};
    for (size_t i = 0; i < address.address_bytes; i++)
        address.address[address.address_bytes - 1 - i] = row->low >> 8 * i;
    return fixed_table_find_address(table, &address, value);
}

void fuzz_csv(struct input_bytes input)
{
    struct fixed_table table = {take_number(&input, 1) % 3};
    const struct buffer bytes = {(uint8_t *)exact_copy(input), input.length};
    struct error err;
    const int failed = fixed_table_read_csv(&table, "file", &bytes, (const char *const[]){"key", "value"}, 1, &err);
    REQUIRE(!failed || (strncmp(err.text, "file:", 5) == 0 && isdigit(err.text[5]) && !strchr(err.text, '\n')));
    for (size_t i = 0; !failed && i < table.rows.count; i++) {
        const struct fixed_row *row = &table.rows.items[i];
        struct value value;
        REQUIRE(finds_first_key(&table, row, &value) && value.text.length);
        const bool is_hidden = i + 1 < table.rows.count && row[1].low == row->low;
        REQUIRE(is_hidden || value.text.bytes == (const char *)table.text.data + row->value_at);
    }
    fixed_table_free(&table);
}
