#include "store/query/printing.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"

enum value_class { CLASS_TEXT, CLASS_NUMBER, CLASS_BOOLEAN, CLASS_JSON };

/* PostgreSQL's type OIDs. */
static const struct type {
    Oid alone, array;
    enum value_class class;
} types[] = {
    {16, 1000, CLASS_BOOLEAN}, {20, 1016, CLASS_NUMBER},  {21, 1005, CLASS_NUMBER},   {23, 1007, CLASS_NUMBER},
    {700, 1021, CLASS_NUMBER}, {701, 1022, CLASS_NUMBER}, {1700, 1231, CLASS_NUMBER}, {114, 199, CLASS_JSON},
    {3802, 3807, CLASS_JSON},  {25, 1009, CLASS_TEXT},
};

static struct type type_of(Oid oid)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].alone == oid || types[i].array == oid)
            return types[i];
    return (struct type){.alone = oid, .class = CLASS_TEXT};
}

static bool is_number(const PGresult *row, int column)
{
    struct type type = type_of(PQftype(row, column));
    return type.class == CLASS_NUMBER && type.alone == PQftype(row, column);
}

/* Whole numbers that a double would round, instants among them, are strings. */
static void add_scalar(cJSON *parent, const char *key, enum value_class class, const char *text)
{
    double number = class == CLASS_NUMBER ? strtod(text, NULL) : 0;
    cJSON *item = NULL;
    if (class == CLASS_BOOLEAN)
        item = cJSON_CreateBool(text[0] == 't');
    else if (class == CLASS_JSON ||
             (class == CLASS_NUMBER && isfinite(number) && (fabs(number) < 0x1p53 || strpbrk(text, ".e") != NULL)))
        item = cJSON_CreateRaw(text);
    if (!item)
        json_add_text(parent, key, text);
    else if (key)
        cJSON_AddItemToObject(parent, key, item);
    else
        cJSON_AddItemToArray(parent, item);
}

/* `text` is at the `{` of an array as PostgreSQL writes it. Returns where it ends. */
static const char *add_elements(cJSON *array, enum value_class class, const char *text)
{
    for (text++; *text && *text != '}'; text += *text == ',') {
        if (*text == '{') {
            cJSON *inner = cJSON_CreateArray();
            cJSON_AddItemToArray(array, inner);
            text = add_elements(inner, class, text);
            continue;
        }
        struct buffer element = {0};
        bool quoted = *text == '"';
        for (text += quoted; *text && !strchr(quoted ? "\"" : ",}", *text); text++) {
            text += text[0] == '\\' && text[1];
            buffer_append(&element, text, 1);
        }
        text += quoted && *text;
        if (!quoted && strcmp(buffer_text(&element), "NULL") == 0)
            cJSON_AddItemToArray(array, cJSON_CreateNull());
        else
            add_scalar(array, NULL, class, buffer_text(&element));
        buffer_free(&element);
    }
    return text + (*text != '\0');
}

static void print_json(const PGresult *row, int index)
{
    cJSON *json = cJSON_CreateObject();
    for (int column = 0; column < PQnfields(row); column++) {
        const char *name = PQfname(row, column), *text = PQgetvalue(row, index, column);
        struct type type = type_of(PQftype(row, column));
        if (PQgetisnull(row, index, column))
            cJSON_AddNullToObject(json, name);
        else if (type.alone == PQftype(row, column))
            add_scalar(json, name, type.class, text);
        else
            add_elements(cJSON_AddArrayToObject(json, name), type.class, text + strcspn(text, "{"));
    }
    char *line = cJSON_PrintUnformatted(json);
    text_write_json(stdout, line, strlen(line));
    putchar('\n');
    free(line);
    cJSON_Delete(json);
}

static void print_csv(const PGresult *row, int index, bool names)
{
    struct buffer line = {0};
    for (int column = 0; column < PQnfields(row); column++) {
        const char *text = names ? PQfname(row, column) : PQgetvalue(row, index, column);
        buffer_append(&line, ",", column > 0);
        if (!names && is_number(row, column))
            buffer_append(&line, text, strlen(text));
        else
            text_append_csv_cell(&line, text);
    }
    puts(buffer_text(&line));
    buffer_free(&line);
}

void print_header(enum print_format format, const PGresult *columns)
{
    if (format == PRINT_CSV)
        print_csv(columns, 0, true);
}

void print_row(enum print_format format, const PGresult *rows, int index)
{
    if (format == PRINT_CSV)
        print_csv(rows, index, false);
    else
        print_json(rows, index);
}

/* Returns its width, in characters. */
static size_t spell_cell(struct buffer *cell, const PGresult *row, int column, bool name)
{
    const char *text = name ? PQfname(row, column) : PQgetvalue(row, 0, column);
    size_t width = cell->length = 0;
    text_append_printable(cell, text, strlen(text));
    for (size_t i = 0; i < cell->length; i++)
        width += (cell->data[i] & 0xC0) != 0x80;
    return width;
}

static void print_line(const struct printer *printer, const PGresult *row, bool names)
{
    struct buffer cell = {0};
    int spaces = 0;
    for (int column = 0; column < PQnfields(row); column++) {
        size_t width = spell_cell(&cell, row, column, names);
        int padding = width < printer->widths[column] ? (int)(printer->widths[column] - width) : 0;
        spaces += is_number(row, column) ? padding : 0;
        if (cell.length) {
            printf("%*s%s", spaces, "", buffer_text(&cell));
            spaces = 0;
        }
        spaces += 2 + (is_number(row, column) ? 0 : padding);
    }
    putchar('\n');
    buffer_free(&cell);
}

static void release_held(struct printer *printer)
{
    while (printer->held_count)
        PQclear(printer->held[--printer->held_count]);
}

static void begin_table(struct printer *printer, const PGresult *columns)
{
    struct buffer cell = {0};
    printer->widths = must_calloc(PQnfields(columns) + 1, sizeof *printer->widths);
    for (int column = 0; column < PQnfields(columns); column++) {
        printer->widths[column] = spell_cell(&cell, columns, column, true);
        for (size_t i = 0; i < printer->held_count; i++) {
            size_t width = spell_cell(&cell, printer->held[i], column, false);
            printer->widths[column] = width > printer->widths[column] ? width : printer->widths[column];
        }
    }
    buffer_free(&cell);
    print_line(printer, columns, true);
    for (size_t i = 0; i < printer->held_count; i++)
        print_line(printer, printer->held[i], false);
    release_held(printer);
}

void printer_add_row(struct printer *printer, PGresult *row)
{
    if (printer->format != PRINT_TABLE) {
        if (!printer->row_count)
            print_header(printer->format, row);
        print_row(printer->format, row, 0);
    } else if (printer->row_count < MEASURED_ROWS) {
        printer->held[printer->held_count++] = row;
        row = NULL;
    } else {
        if (!printer->widths)
            begin_table(printer, row);
        print_line(printer, row, false);
    }
    printer->row_count++;
    PQclear(row);
}

void printer_finish(struct printer *printer, const PGresult *columns)
{
    if (!printer->row_count)
        print_header(printer->format, columns);
    if (printer->format == PRINT_TABLE && !printer->widths)
        begin_table(printer, columns);
    printer_discard(printer);
}

void printer_discard(struct printer *printer)
{
    release_held(printer);
    free(printer->widths);
    printer->widths = NULL;
    printer->row_count = 0;
}
