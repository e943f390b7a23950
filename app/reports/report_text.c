#include "app/reports/report_text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/reports/table.h"
#include "base/text.h"

const cJSON *json_member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

double json_number(const cJSON *object, const char *key)
{
    const cJSON *item = json_member(object, key);
    return cJSON_IsRaw(item) ? strtod(item->valuestring, NULL) : cJSON_GetNumberValue(item);
}

const char *json_string(const cJSON *object, const char *key)
{
    const char *value = cJSON_GetStringValue(json_member(object, key));
    return value ? value : "";
}

struct short_text duration_cell(double time_ns, const char *plus)
{
    struct short_text out = {"-"};
    if (isnan(time_ns))
        return out;
    plus = time_ns > 0 ? plus : "";
    if (fabs(time_ns) < 100 && time_ns != round(time_ns))
        snprintf(out.text, sizeof out.text, "%s%.1fns", plus, time_ns);
    else
        snprintf(out.text, sizeof out.text, "%s%.40s", plus, format_duration(llround(time_ns)).text);
    return out;
}

void add_duration_cell(struct buffer *rows, double time_ns)
{
    buffer_printf(rows, "\t%s", duration_cell(time_ns, "").text);
}

void finish_table(struct buffer *rows, size_t left_columns, size_t left_out)
{
    table_print(buffer_text(rows), left_columns, "  ");
    if (left_out)
        printf("  and %zu more; see --rows\n", left_out);
    buffer_free(rows);
}

void print_notes(const cJSON *report)
{
    const cJSON *note;
    if (cJSON_GetArraySize(json_member(report, "notes")))
        putchar('\n');
    struct buffer lines = {0};
    cJSON_ArrayForEach(note, json_member(report, "notes"))
    {
        text_append_printable(&lines, note->valuestring, strlen(note->valuestring));
        buffer_append(&lines, "\n", 1);
    }
    fputs(buffer_text(&lines), stdout);
    buffer_free(&lines);
}

void print_report_json(const cJSON *report)
{
    char *printed = cJSON_Print(report);
    text_write_json(stdout, printed, strlen(printed));
    putchar('\n');
    cJSON_free(printed);
}
