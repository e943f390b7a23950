#include "collector/traces/symbols.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "collector/traces/symbol_table.h"

char *__cxa_demangle(const char *mangled, char *out, size_t *length, int *status);

struct build_id build_id_from_bytes(const void *bytes, size_t length)
{
    struct build_id id = {.length = length < BUILD_ID_BYTES ? length : BUILD_ID_BYTES};
    if (id.length)
        memcpy(id.bytes, bytes, id.length);
    return id;
}

bool build_ids_match(const struct build_id *a, const struct build_id *b)
{
    return memcmp(a->bytes, b->bytes, BUILD_ID_BYTES) == 0;
}

const char *build_id_text(const struct build_id *id, char text[BUILD_ID_TEXT_BYTES])
{
    snprintf(text, BUILD_ID_TEXT_BYTES, "unknown");
    for (size_t i = 0; id && i < id->length; i++)
        snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
    return text;
}

static bool ends_with(const char *text, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length > size && memcmp(text + length - size, suffix, size) == 0;
}

bool name_is_of_stub(const char *name)
{
    return ends_with(name, strlen(name), "@plt");
}

size_t length_without_cold(const char *name, size_t length)
{
    bool bracketed = ends_with(name, length, "]");
    size_t end = length - bracketed, digits = end;
    while (digits && isdigit((unsigned char)name[digits - 1]))
        digits--;
    if (digits < end && ends_with(name, digits, "."))
        end = digits - 1;
    const char *suffix = bracketed ? " [clone .cold" : ".cold";
    return ends_with(name, end, suffix) ? end - strlen(suffix) : length;
}

void symbols_add(struct symbols *symbols, const char *name, uint64_t start, uint64_t end, int rank)
{
    if (!*name || end <= start)
        return;
    char *copy = must_strdup(name);
    char *version = strchr(copy + 1, '@');
    if (version && strcmp(version, "@plt") != 0) {
        rank += version[1] == '@' ? 0 : 1024; /* an old version, such as cfree for free */
        *version = '\0';
    }
    size_t length = strlen(copy), kept = length_without_cold(copy, length);
    copy[kept] = '\0';
    /* Of `malloc` and `__libc_malloc`, people know the first. */
    rank += 16 * (int)strspn(copy, "_");
    *ARRAY_PUSH(symbols->all) =
        (struct symbol){.start = start, .end = end, .is_cold_part = kept < length, .raw_name = copy, .rank = rank};
}

static int by_start_then_rank(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    size_t a_length = strlen(a->raw_name), b_length = strlen(b->raw_name);
    if (a_length != b_length)
        return a_length < b_length ? -1 : 1;
    return strcmp(a->raw_name, b->raw_name);
}

void symbols_sort(struct symbols *symbols)
{
    struct symbol *all = symbols->all.items;
    size_t kept = 0;
    if (symbols->all.count)
        qsort(all, symbols->all.count, sizeof *all, by_start_then_rank);
    for (size_t i = 0; i < symbols->all.count; i++) {
        if (kept && all[kept - 1].start == all[i].start) {
            free(all[i].raw_name);
            continue;
        }
        if (kept && all[kept - 1].end > all[i].start)
            all[kept - 1].end = all[i].start;
        all[kept++] = all[i];
    }
    symbols->all.count = kept;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    for (size_t i = 0; i < symbols->all.count; i++) {
        free(symbols->all.items[i].raw_name);
        free(symbols->all.items[i].name);
    }
    free(symbols->all.items);
    free(symbols->segments.items);
    free(symbols->file);
    free(symbols);
}

struct symbol *symbols_at_address(const struct symbols *symbols, uint64_t address)
{
    size_t low = 0, high = symbols->all.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (symbols->all.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < symbols->all.items[low - 1].end ? &symbols->all.items[low - 1] : NULL;
}

bool symbols_address_of_offset(const struct symbols *symbols, uint64_t file_offset, uint64_t *address)
{
    for (size_t i = 0; i < symbols->segments.count; i++) {
        const struct segment *segment = &symbols->segments.items[i];
        if (file_offset - segment->offset < segment->size) {
            *address = file_offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}

struct symbol *symbols_at_offset(const struct symbols *symbols, uint64_t file_offset)
{
    uint64_t address;
    return symbols_address_of_offset(symbols, file_offset, &address) ? symbols_at_address(symbols, address) : NULL;
}

const char *symbol_name(struct symbol *symbol)
{
    if (symbol->name)
        return symbol->name;
    if (strncmp(symbol->raw_name, "_Z", 2) != 0)
        return symbol->raw_name;
    size_t stem = strcspn(symbol->raw_name, "@");
    char *mangled = must_strdup(symbol->raw_name);
    mangled[stem] = '\0';
    int status;
    char *plain = __cxa_demangle(mangled, NULL, NULL, &status);
    size_t size = strlen(plain ? plain : mangled) + strlen(symbol->raw_name + stem) + 1;
    symbol->name = must_calloc(size, 1);
    snprintf(symbol->name, size, "%s%s", plain ? plain : mangled, symbol->raw_name + stem);
    free(plain);
    free(mangled);
    return symbol->name;
}

const char *symbols_file(const struct symbols *symbols)
{
    return symbols->file;
}

/* "ADDRESS [SIZE] TYPE NAME". Data is added too, without a name, since it ends the function before it. */
static bool add_listed(struct symbols *symbols, char *line)
{
    char *at;
    uint64_t start = strtoull(line, &at, 16), end = UINT64_MAX;
    if (!isxdigit((unsigned char)line[0]) || at[0] != ' ' || !at[1])
        return false;
    if (at[2] != ' ') {
        uint64_t size = strtoull(at, &at, 16);
        end = size ? start + size : end;
    }
    if (at[0] != ' ' || !at[1] || at[2] != ' ')
        return false;
    char type = at[1], *name = at + 3;
    name[strcspn(name, "\t\r\n")] = '\0';
    bool is_code = strchr("TtWwi", type);
    if (is_code || strchr("BbDdRr", type))
        symbols_add(symbols, is_code ? name : "-", start, end, is_code ? type != 'T' : RANK_MADE_UP);
    return is_code;
}

static void drop_data(struct symbols *symbols)
{
    size_t kept = 0;
    for (size_t i = 0; i < symbols->all.count; i++) {
        if (symbols->all.items[i].rank < RANK_MADE_UP)
            symbols->all.items[kept++] = symbols->all.items[i];
        else
            free(symbols->all.items[i].raw_name);
    }
    symbols->all.count = kept;
    /* Nothing says where the last one ends, and it must not claim every library above it. */
    struct symbol *last = kept ? &symbols->all.items[kept - 1] : NULL;
    if (last && last->end == UINT64_MAX)
        last->end = (last->start | 0xfff) + 1;
}

struct symbols *symbols_open_listing(const char *path, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        error_set(err, "cannot read the symbols in %s: %m", path);
        return NULL;
    }
    struct symbols *symbols = must_calloc(1, sizeof *symbols);
    symbols->file = must_strdup(path);
    char *line = NULL;
    size_t capacity = 0, functions = 0;
    while (getline(&line, &capacity, file) > 0)
        functions += add_listed(symbols, line);
    free(line);
    fclose(file);
    if (!functions) {
        error_set(err, "%s lists no functions; make it with `nm PROGRAM`", path);
        symbols_free(symbols);
        return NULL;
    }
    symbols_sort(symbols);
    drop_data(symbols);
    return symbols;
}
