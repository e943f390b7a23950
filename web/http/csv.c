#include "web/http/csv.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum { COLUMN_BYTES = 256 };

/* The rows are walked twice: first to learn the columns, which can differ from row to row, and then to write. */
struct sheet {
    struct buffer *out; /* NULL the first time */
    struct column {
        char name[COLUMN_BYTES];
        const cJSON *cell;
    } * columns;
    size_t count, next;
};

static struct column *find_column(struct sheet *sheet, const char *name)
{
    for (size_t tried = 0; tried < sheet->count; tried++) {
        struct column *column = &sheet->columns[sheet->next++ % sheet->count];
        if (strcmp(column->name, name) == 0)
            return column;
    }
    sheet->columns = must_realloc(sheet->columns, sheet->count + 1, sizeof *sheet->columns);
    struct column *column = &sheet->columns[sheet->count++];
    snprintf(column->name, sizeof column->name, "%s", name);
    return column;
}

static void place(struct sheet *sheet, const char *prefix, const cJSON *parent, const cJSON *skipped)
{
    size_t position = 0;
    for (const cJSON *item = parent->child; item; item = item->next, position++) {
        const cJSON *label = cJSON_IsArray(parent) ? cJSON_GetObjectItemCaseSensitive(item, "name") : NULL;
        const char *key = cJSON_IsArray(parent) ? cJSON_GetStringValue(label) : item->string;
        char name[COLUMN_BYTES];
        if (key)
            snprintf(name, sizeof name, "%s%s%s", prefix, *prefix ? "." : "", key);
        else
            snprintf(name, sizeof name, "%s.%zu", prefix, position);
        if (item == skipped)
            continue;
        if (cJSON_IsArray(item) || cJSON_IsObject(item))
            place(sheet, name, item, label);
        else
            find_column(sheet, name)->cell = item;
    }
}

static void write_cell(struct buffer *out, const cJSON *cell)
{
    char number[64];
    if (cJSON_IsString(cell))
        text_append_csv_cell(out, cell->valuestring);
    else if (cell && !cJSON_IsNull(cell) && cJSON_PrintPreallocated((cJSON *)cell, number, sizeof number, false))
        buffer_append(out, number, strlen(number));
}

static void end_line(struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->count; i++) {
        if (sheet->out) {
            write_cell(sheet->out, sheet->columns[i].cell);
            buffer_printf(sheet->out, i + 1 < sheet->count ? "," : "\r\n");
        }
        sheet->columns[i].cell = NULL;
    }
}

static void walk_row(struct sheet *sheet, const cJSON *row, const char *explode)
{
    const cJSON *parts = cJSON_GetObjectItemCaseSensitive(row, explode);
    const cJSON *part = parts ? parts->child : NULL;
    do {
        place(sheet, "", row, parts);
        if (part && explode)
            place(sheet, explode, part, NULL);
        end_line(sheet);
    } while (part && (part = part->next));
}

static void walk(struct sheet *sheet, const cJSON *answer, const struct csv_table *table)
{
    const cJSON *rows = cJSON_GetObjectItemCaseSensitive(answer, table->rows);
    for (const cJSON *row = rows ? rows->child : NULL; row; row = row->next)
        walk_row(sheet, row, table->explode);
    if (table->last)
        walk_row(sheet, cJSON_GetObjectItemCaseSensitive(answer, table->last), NULL);
}

void csv_write(struct buffer *out, const cJSON *answer, const struct csv_table *table)
{
    struct sheet sheet = {0};
    walk(&sheet, answer, table);
    for (size_t i = 0; i < sheet.count; i++) {
        text_append_csv_cell(out, sheet.columns[i].name);
        buffer_printf(out, i + 1 < sheet.count ? "," : "\r\n");
    }
    sheet.out = out;
    walk(&sheet, answer, table);
    free(sheet.columns);
}
