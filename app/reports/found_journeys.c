#include "app/reports/found_journeys.h"

#include <string.h>

#include "app/reports/table.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/period_text.h"
#include "base/text.h"
#include "store/query/search.h"

static const char *const kinds_of_value[] = {"dimensions", "fields"};

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static const char *text_of(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(member(object, key));
}

static struct short_text time_of(const cJSON *object, const char *key, const struct zone *zone)
{
    return format_local_instant(strtoll(text_of(object, key), NULL, 10), zone);
}

static void add_text(struct buffer *rows, const char *before, const char *text)
{
    buffer_printf(rows, "%s", before);
    text_append_printable(rows, text ?: "", text ? strlen(text) : 0);
}

static void add_row(struct buffer *rows, const cJSON *journey, const cJSON *names, const struct zone *zone)
{
    add_text(rows, "", time_of(journey, "time_ns", zone).text);
    add_text(rows, "\t", text_of(journey, "path"));
    const char *id = text_of(journey, "message_id");
    add_text(rows, "\t", id);
    for (const cJSON *later = member(journey, "ids")->child; later; later = later->next)
        if (cJSON_IsString(later) && strcmp(later->valuestring, id) != 0)
            add_text(rows, " -> ", id = later->valuestring);
    for (const cJSON *name = names->child; name; name = name->next)
        add_text(rows, "\t",
                 text_of(member(journey, "dimensions"), name->string)
                     ?: text_of(member(journey, "fields"), name->string));
    add_text(rows, "\t", text_of(journey, "status"));
    if (text_of(journey, "reason"))
        add_text(rows, ": ", text_of(journey, "reason"));
    const cJSON *total = member(journey, "total_ns");
    buffer_printf(rows, "\t%s%s%s\n", cJSON_IsNumber(total) ? format_duration((int64_t)total->valuedouble).text : "-",
                  cJSON_IsTrue(member(journey, "coarse")) ? " (coarse)" : "",
                  cJSON_IsTrue(member(journey, "inferred")) ? " (inferred)" : "");
}

void found_journeys_print(const PGresult *journeys, int count, const struct zone *zone)
{
    cJSON *all = cJSON_CreateArray(), *names = cJSON_CreateObject();
    struct buffer rows = {0};
    add_text(&rows, "time\tpath\tid", NULL);
    for (int row = 0; row < count; row++) {
        cJSON *journey = cJSON_Parse(PQgetvalue(journeys, row, 0));
        cJSON_AddItemToArray(all, journey);
        for (size_t kind = 0; kind < COUNT_OF(kinds_of_value); kind++)
            for (const cJSON *value = member(journey, kinds_of_value[kind])->child; value; value = value->next)
                if (!member(names, value->string) && cJSON_AddNullToObject(names, value->string))
                    add_text(&rows, "\t", value->string);
    }
    add_text(&rows, "\tstatus\ttotal\n", NULL);
    for (const cJSON *journey = all->child; journey; journey = journey->next)
        add_row(&rows, journey, names, zone);
    table_print(buffer_text(&rows), 4 + cJSON_GetArraySize(names), "");
    buffer_free(&rows);
    cJSON_Delete(all);
    cJSON_Delete(names);
}

void found_journeys_print_json(const PGresult *journeys, int count)
{
    for (int row = 0; row < count; row++) {
        text_write_json(stdout, PQgetvalue(journeys, row, 0), PQgetlength(journeys, row, 0));
        putchar('\n');
    }
}

void found_journeys_note_gaps(const PGresult *gaps, const struct zone *zone)
{
    for (int row = 0; row < PQntuples(gaps); row++) {
        cJSON *gap = cJSON_Parse(PQgetvalue(gaps, row, 0));
        struct buffer period = {0};
        if (text_of(gap, "from"))
            buffer_printf(&period, " from %.19s", time_of(gap, "from", zone).text);
        if (text_of(gap, "to"))
            buffer_printf(&period, " until %.19s", time_of(gap, "to", zone).text);
        log_note("the list may be incomplete: %s %s:%s, %s", text_of(gap, "path") ? "path" : "appliance",
                 text_of(gap, "path") ?: text_of(gap, "appliance"), buffer_text(&period),
                 search_gap_meaning(text_of(gap, "cause")));
        buffer_free(&period);
        cJSON_Delete(gap);
    }
}
