#include "collector/lookups/fixed_table.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/text_word.h"
#include "collector/lookups/csv.h"
#include "collector/lookups/key.h"

bool parse_bare_address(const char *text, size_t length, struct ip_endpoint *address)
{
    char terminated[INET6_ADDRSTRLEN] = "";
    if (length >= sizeof terminated)
        return false;
    memcpy(terminated, text, length);
    const bool is_ipv6 = strchr(terminated, ':');
    *address = (struct ip_endpoint){.address_bytes = is_ipv6 ? 16 : 4};
    return inet_pton(is_ipv6 ? AF_INET6 : AF_INET, terminated, address->address) == 1;
}

static unsigned __int128 number_of(const struct ip_endpoint *address)
{
    if (address->address_bytes == 4)
        return load_be32(address->address);
    return (unsigned __int128)load_be64(address->address) << 64 | load_be64(address->address + 8);
}

static int parse_subnet(const char *text, struct fixed_row *row, struct error *err)
{
    const size_t length = strcspn(text, "/");
    struct ip_endpoint address;
    if (!parse_bare_address(text, length, &address))
        return error_set(err, "'%.80s' is no address or subnet, such as 10.1.0.0/16 or 2001:db8::/32", text);
    const unsigned bits = 8 * address.address_bytes;
    uint64_t prefix = bits;
    if (text[length] && (!text_to_number(text + length + 1, strlen(text + length + 1), &prefix) || prefix > bits))
        return error_set(err, "'%.80s' must end in a prefix length of 0 to %u", text, bits);
    const unsigned __int128 host = prefix == bits ? 0 : ~(unsigned __int128)0 >> (128 - bits + prefix);
    row->low = number_of(&address);
    row->high = row->low | host;
    row->is_ipv6 = bits == 128;
    if (row->low & host)
        return error_set(err, "'%.80s' has bits set beyond its prefix; write the subnet's first address, or no prefix",
                         text);
    return 0;
}

static int parse_range(const char *text, struct fixed_row *row, struct error *err)
{
    const size_t length = strcspn(text, " -");
    const char *dash = text + length + strspn(text + length, " ");
    const char *second = *dash == '-' ? dash + 1 + strspn(dash + 1, " ") : text;
    uint64_t low, high;
    if (!text_to_number(text, length, &low) || !text_to_number(second, strlen(second), &high) || low > high)
        return error_set(err, "'%.80s' is no whole number or rising range, such as 9000 or 9000-9099", text);
    row->low = low;
    row->high = high;
    return 0;
}

int fixed_table_add(struct fixed_table *table, const char *const *cells, size_t part_count, size_t line,
                    struct error *err)
{
    const char *value = cells[part_count];
    struct fixed_row row = {.line = line, .value_length = strlen(value), .value_at = table->text.length};
    if (!*value)
        return 0;
    if (strlen(value) > TEXT_WORD_MAX_BYTES)
        return error_set(err, "a value may have at most %d bytes", TEXT_WORD_MAX_BYTES);
    if (table->rows.count == MAX_FIXED_ROWS)
        return error_set(err, "a look-up may have at most %d rows", MAX_FIXED_ROWS);
    buffer_append(&table->text, value, row.value_length);
    row.key_at = table->text.length;
    for (size_t i = 0; i < part_count; i++) {
        if (!*cells[i])
            return error_set(err, "the value '%.80s' has an empty key", value);
        row.low = row.high = key_add_text(row.low, cells[i], strlen(cells[i]));
        buffer_printf(&table->text, "%s%.80s", i ? "|" : "", cells[i]);
    }
    buffer_append(&table->text, "", 1);
    if ((table->match == MATCH_SUBNET && parse_subnet(*cells, &row, err)) ||
        (table->match == MATCH_RANGE && parse_range(*cells, &row, err)))
        return -1;
    *ARRAY_PUSH(table->rows) = row;
    return 0;
}

/* A row comes before those that it holds. */
static int compare_rows(const void *one, const void *other)
{
    const struct fixed_row *a = one, *b = other;
    if (a->is_ipv6 != b->is_ipv6)
        return a->is_ipv6 - b->is_ipv6;
    if (a->low != b->low)
        return a->low < b->low ? -1 : 1;
    return a->high != b->high ? (a->high > b->high ? -1 : 1) : (a->line > b->line) - (a->line < b->line);
}

static struct value value_of(const struct fixed_table *table, const struct fixed_row *row)
{
    return value_text(table->text.data + row->value_at, row->value_length);
}

/* The narrowest row that has the number, of row `link` less one and those around it; plus one. */
static uint32_t climb(const struct fixed_table *table, uint32_t link, bool is_ipv6, unsigned __int128 number)
{
    const struct fixed_row *rows = table->rows.items;
    while (link && (rows[link - 1].is_ipv6 != is_ipv6 || rows[link - 1].high < number))
        link = rows[link - 1].around;
    return link;
}

static int check_pair(const struct fixed_table *table, const struct fixed_row *row, const struct fixed_row *around,
                      struct error *err)
{
    const char *text = (const char *)table->text.data;
    if (row->high > around->high)
        return error_set(err, "'%s' overlaps '%s' of line %u, and neither lies within the other", text + row->key_at,
                         text + around->key_at, around->line);
    if (row->low != around->low || row->high != around->high ||
        (row->value_length == around->value_length &&
         !memcmp(text + row->value_at, text + around->value_at, row->value_length)))
        return 0;
    return error_set(err, "'%s' gives '%.*s' here, but '%.*s' on line %u", text + row->key_at, row->value_length,
                     text + row->value_at, around->value_length, text + around->value_at, around->line);
}

int fixed_table_finish(struct fixed_table *table, const char *file, struct error *err)
{
    struct fixed_row *rows = table->rows.items;
    if (table->rows.count)
        qsort(rows, table->rows.count, sizeof *rows, compare_rows);
    uint32_t kept = 0;
    for (size_t i = 0; i < table->rows.count; i++) {
        struct fixed_row row = rows[i];
        row.around = climb(table, kept, row.is_ipv6, row.low);
        const struct fixed_row *around = row.around ? &rows[row.around - 1] : NULL;
        if (around && check_pair(table, &row, around, err))
            return error_prefix(err, "%s:%u", file, row.line);
        if (!around || around->low != row.low || around->high != row.high)
            rows[kept++] = row;
    }
    table->rows.count = kept;
    return 0;
}

struct filling {
    struct fixed_table *table;
    size_t part_count;
};

static int add_csv_row(void *context, const char *const *cells, size_t line, struct error *err)
{
    const struct filling *filling = context;
    return fixed_table_add(filling->table, cells, filling->part_count, line, err);
}

int fixed_table_read_csv(struct fixed_table *table, const char *file, const struct buffer *bytes,
                         const char *const *columns, size_t part_count, struct error *err)
{
    const struct csv_request request = {file, columns, part_count + 1, add_csv_row,
                                        &(struct filling){table, part_count}};
    return csv_read(&request, bytes->data, bytes->length, err) ?: fixed_table_finish(table, file, err);
}

void fixed_table_free(struct fixed_table *table)
{
    free(table->rows.items);
    buffer_free(&table->text);
}

static bool find(const struct fixed_table *table, bool is_ipv6, unsigned __int128 number, struct value *value)
{
    const struct fixed_row *rows = table->rows.items;
    uint32_t after = 0;
    for (uint32_t end = table->rows.count; after < end;) {
        const uint32_t middle = (after + end) / 2;
        if (rows[middle].is_ipv6 == is_ipv6 ? rows[middle].low <= number : is_ipv6)
            after = middle + 1;
        else
            end = middle;
    }
    const uint32_t link = climb(table, after, is_ipv6, number);
    if (link)
        *value = value_of(table, &rows[link - 1]);
    return link;
}

bool fixed_table_find(const struct fixed_table *table, uint64_t number, struct value *value)
{
    return find(table, false, number, value);
}

bool fixed_table_find_address(const struct fixed_table *table, const struct ip_endpoint *address, struct value *value)
{
    return find(table, address->address_bytes == 16, number_of(address), value);
}
