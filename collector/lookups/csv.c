#include "collector/lookups/csv.h"

#include <iconv.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"

enum { MAX_TITLE_ROWS = 32, SHOWN_BYTES = 120 };

struct reader {
    const char *at, *end;
    char separator;
    size_t line, row_line;
    struct buffer text;      /* the row's cells, each terminated */
    ARRAY_OF(size_t) starts; /* in `text` */
};

static size_t count_lines(const char *text, const char *end)
{
    size_t lines = 0;
    for (; text < end; text++)
        lines += *text == '\n' || (*text == '\r' && (text + 1 == end || text[1] != '\n'));
    return lines;
}

/* Text that was pasted from a page has no-break spaces, which look like those on the wire and would match none. */
static void make_spaces_plain(struct buffer *text)
{
    size_t length = 0;
    for (size_t at = 0; at < text->length; at++) {
        const bool is_no_break = text->data[at] == 0xC2 && at + 1 < text->length && text->data[at + 1] == 0xA0;
        text->data[length++] = is_no_break ? ' ' : text->data[at];
        at += is_no_break;
    }
    text->length = length;
}

static int decode(const char *file, const char *bytes, size_t length, struct buffer *text, struct error *err)
{
    const bool is_wide = length >= 2 && (!memcmp(bytes, "\xFF\xFE", 2) || !memcmp(bytes, "\xFE\xFF", 2));
    iconv_t converter = iconv_open("UTF-8", is_wide ? "UTF-16" : "UTF-8");
    if ((intptr_t)converter == -1)
        return error_set(err, "%s: cannot convert its text: %m", file);
    size_t room = 2 * length;
    char *from = (char *)bytes, *start = (char *)buffer_extend(text, room), *to = start;
    const bool is_whole = !length || iconv(converter, &from, &length, &to, &room) != (size_t)-1;
    iconv_close(converter);
    text->length = to - start;
    const char *nul = memchr(start, 0, text->length);
    if (is_whole && !nul) {
        make_spaces_plain(text);
        return 0;
    }
    return error_set(err, "%s:%zu: this is not %s text; save the file as CSV in UTF-8", file,
                     1 + count_lines(start, nul ?: to), is_wide ? "UTF-16" : "UTF-8");
}

/* The length of the blank at `text`: a space, a tab, a mark of byte order, or a space of no width. */
static size_t blank_at(const char *text, const char *end)
{
    static const char *const blanks[] = {" ", "\t", "\xEF\xBB\xBF", "\xE2\x80\x8B"};
    for (size_t i = 0; i < COUNT_OF(blanks); i++)
        if (text < end && *text == *blanks[i] && (size_t)(end - text) >= strlen(blanks[i]) &&
            !memcmp(text, blanks[i], strlen(blanks[i])))
            return strlen(blanks[i]);
    return 0;
}

static bool ends_cell(const struct reader *reader)
{
    return reader->at == reader->end || *reader->at == reader->separator || *reader->at == '\n' || *reader->at == '\r';
}

static void skip_blanks(struct reader *reader)
{
    for (size_t length; !ends_cell(reader) && (length = blank_at(reader->at, reader->end));)
        reader->at += length;
}

static int read_quoted(struct reader *reader, struct error *err)
{
    const char *first = ++reader->at;
    for (bool is_doubled = true; is_doubled;) {
        const char *quote = memchr(reader->at, '"', reader->end - reader->at);
        if (!quote)
            return error_set(err, "a quote is never closed");
        is_doubled = quote + 1 < reader->end && quote[1] == '"';
        buffer_append(&reader->text, reader->at, quote - reader->at + is_doubled);
        reader->at = quote + 1 + is_doubled;
    }
    reader->line += count_lines(first, reader->at);
    skip_blanks(reader);
    return ends_cell(reader) ? 0 : error_set(err, "text follows a closing quote; write a quote within a cell twice");
}

/* Of the cell that begins at `start` and ends the row's text. `="007"` is how a sheet is made to keep zeros. */
static void trim_cell(struct reader *reader, size_t start)
{
    const char *text = buffer_text(&reader->text), *first = text + start, *end = text + reader->text.length;
    while (blank_at(first, end))
        first += blank_at(first, end);
    const char *last = first;
    for (const char *at = first; at < end;)
        at = blank_at(at, end) ? at + blank_at(at, end) : (last = at + 1);
    if (last - first >= 3 && first[0] == '=' && first[1] == '"' && last[-1] == '"') {
        first += 2;
        last--;
    }
    *ARRAY_PUSH(reader->starts) = first - text;
    reader->text.length = last - text;
    buffer_append(&reader->text, "", 1);
}

static int read_row(struct reader *reader, struct error *err)
{
    reader->text.length = reader->starts.count = 0;
    reader->row_line = reader->line;
    for (bool has_more = true; has_more; reader->at += has_more) {
        const size_t start = reader->text.length;
        skip_blanks(reader);
        if (!ends_cell(reader) && *reader->at == '"' && read_quoted(reader, err))
            return -1;
        const char *first = reader->at;
        while (!ends_cell(reader))
            reader->at++;
        buffer_append(&reader->text, first, reader->at - first);
        trim_cell(reader, start);
        has_more = reader->at < reader->end && *reader->at == reader->separator;
    }
    reader->at += reader->at < reader->end && *reader->at == '\r';
    reader->at += reader->at < reader->end && *reader->at == '\n';
    reader->line++;
    return 0;
}

static const char *cell(const struct reader *reader, size_t index)
{
    return (const char *)reader->text.data + reader->starts.items[index];
}

/* How many cells the row has, without the empty ones at its end. */
static size_t row_width(const struct reader *reader)
{
    size_t width = reader->starts.count;
    while (width && !*cell(reader, width - 1))
        width--;
    return width;
}

/* The first cell from `from` on that has this text, in any letter case; or the number of cells. */
static size_t find_cell(const struct reader *reader, const char *name, size_t from)
{
    while (from < reader->starts.count && strcasecmp(cell(reader, from), name) != 0)
        from++;
    return from;
}

static bool is_header(const struct reader *reader, const struct csv_request *request)
{
    for (size_t i = 0; i < request->column_count; i++)
        if (find_cell(reader, request->columns[i], 0) == reader->starts.count)
            return false;
    return true;
}

static int refuse_header(const struct csv_request *request, const char *text, struct error *err)
{
    const char *first = text + strspn(text, "\r\n");
    const size_t length = strcspn(first, "\r\n");
    struct buffer said = {0};
    for (size_t i = 0; i < request->column_count; i++)
        buffer_printf(&said, "%s'%.80s'", i ? ", " : "", request->columns[i]);
    buffer_printf(&said, "; %s", length ? "the file begins '" : "the file is empty");
    text_append_printable(&said, first, length < SHOWN_BYTES ? length : SHOWN_BYTES);
    error_set(err, "%s:%zu: no header row names the columns %s%s", request->file, 1 + count_lines(text, first),
              buffer_text(&said), length ? "'. Add such a row, or give the file's own names in 'columns'" : "");
    buffer_free(&said);
    return -1;
}

/* Leaves the reader with the header as its row. */
static bool find_header(struct reader *reader, const struct csv_request *request)
{
    const char *start = reader->at;
    for (const char *separator = ",;\t|"; *separator; separator++) {
        reader->at = start;
        reader->line = 1;
        reader->separator = *separator;
        struct error ignored;
        for (size_t rows = 0; rows < MAX_TITLE_ROWS && reader->at < reader->end && !read_row(reader, &ignored); rows++)
            if (is_header(reader, request))
                return true;
    }
    return false;
}

/* A spreadsheet shows a long number as 1.23457E+11, and saves what it shows. */
static bool is_rounded_number(const char *text)
{
    const char *exponent = strchr(text, '+');
    return exponent && exponent - text >= 2 && strspn(text, "0123456789.,") == (size_t)(exponent - text - 1) &&
           (exponent[-1] == 'E' || exponent[-1] == 'e') && strlen(exponent) == 3 &&
           strspn(exponent + 1, "0123456789") == 2;
}

static int check_cell(const char *column, const char *text, struct error *err)
{
    static const char *const failures[] = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"};
    if (strpbrk(text, "\r\n"))
        return error_set(err, "column '%.80s' has a line break within its quotes", column);
    if (is_rounded_number(text))
        return error_set(err, "column '%.80s' has '%.80s', a number that a spreadsheet has rounded; format it as text",
                         column, text);
    for (size_t i = 0; i < COUNT_OF(failures); i++)
        if (strcmp(text, failures[i]) == 0)
            return error_set(err, "column '%.80s' has '%s', from a formula that failed", column, text);
    return 0;
}

static int take_row(const struct reader *reader, const struct csv_request *request, const size_t *places,
                    size_t header_width, struct error *err)
{
    const size_t width = row_width(reader);
    if (!width || is_header(reader, request))
        return 0;
    if (width > header_width)
        return error_set(err, "%zu cells, but the header has %zu; put a cell that has the separator in quotes", width,
                         header_width);
    const char *cells[MAX_CSV_COLUMNS];
    bool has_text = false;
    for (size_t i = 0; i < request->column_count; i++) {
        if (places[i] >= reader->starts.count)
            return error_set(err, "the row ends before column '%.80s'; is its separator that of the header?",
                             request->columns[i]);
        cells[i] = cell(reader, places[i]);
        has_text |= *cells[i] != 0;
        if (check_cell(request->columns[i], cells[i], err))
            return -1;
    }
    return has_text ? request->visit(request->context, cells, reader->row_line, err) : 0;
}

static int read_rows(struct reader *reader, const struct csv_request *request, struct error *err)
{
    const size_t header_width = row_width(reader);
    size_t places[MAX_CSV_COLUMNS];
    for (size_t i = 0; i < request->column_count; i++) {
        places[i] = find_cell(reader, request->columns[i], 0);
        if (find_cell(reader, request->columns[i], places[i] + 1) < reader->starts.count)
            return error_set(err, "two columns are named '%.80s'", request->columns[i]);
    }
    while (reader->at < reader->end)
        if (read_row(reader, err) || take_row(reader, request, places, header_width, err))
            return -1;
    return 0;
}

int csv_read(const struct csv_request *request, const void *bytes, size_t length, struct error *err)
{
    struct buffer text = {0};
    int result = decode(request->file, bytes, length, &text, err);
    struct reader reader = {buffer_text(&text), buffer_text(&text) + text.length};
    if (!result && !find_header(&reader, request))
        result = refuse_header(request, buffer_text(&text), err);
    else if (!result && read_rows(&reader, request, err))
        result = error_prefix(err, "%s:%zu", request->file, reader.row_line);
    free(reader.starts.items);
    buffer_free(&reader.text);
    buffer_free(&text);
    return result;
}
