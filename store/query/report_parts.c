#include "store/query/report_parts.h"

#include <inttypes.h>
#include <string.h>

#include "base/json_text.h"
#include "base/memory.h"
#include "base/units.h"

/* $1 to $4 are the appliance, the period and the rows. */
static const struct {
    const char *sql;
    size_t parameter_count;
} parts[] = {
    [REPORT_DATABASE] = {"SELECT hopstitch_private.report_database()", 0},
    [REPORT_BLIND] = {"SELECT hopstitch_private.report_blind($1, $2, $3, $4)", 4},
    [REPORT_OUTCOMES] = {"SELECT hopstitch_private.report_outcomes($1, $2, $3, $4, $5, $6)", 6},
    [REPORT_FEEDS] = {"SELECT hopstitch_private.report_feeds($1, $2, $3, $4)", 4},
    [REPORT_ALERTS] = {"SELECT hopstitch_private.report_alerts($1, $2, $3, $4)", 4},
    [REPORT_CLOCKS] = {"SELECT hopstitch_private.report_clocks($1, $2, $3, $4, $5)", 5},
};

static struct short_text digits(int64_t number)
{
    struct short_text text;
    snprintf(text.text, sizeof text.text, "%" PRId64, number);
    return text;
}

enum query_outcome store_read_report_part(struct store *store, enum report_part part, const struct report_scope *scope,
                                          cJSON **json, struct error *err)
{
    const struct short_text from = digits(scope->from_ns), to = digits(scope->to_ns), rows = digits(scope->rows);
    const struct short_text fifth = digits(part == REPORT_CLOCKS ? scope->clock_limit_ns : scope->step_ns);
    const char *parameters[] = {scope->appliance, from.text, to.text, rows.text, fifth.text, scope->path};
    const struct query query = {parts[part].sql, parts[part].parameter_count, parameters, scope->limit_ns};
    PGresult *result;
    enum query_outcome outcome = store_query(store, &query, &result, err);
    if (outcome == QUERY_FAILED && part == REPORT_DATABASE)
        error_prefix(err, "a report needs the owner of a database that this release has stored in or upgraded");
    if (outcome != QUERY_DONE)
        return outcome;
    *json = json_parse_exactly(PQgetvalue(result, 0, 0), PQgetlength(result, 0, 0));
    PQclear(result);
    if (*json)
        return QUERY_DONE;
    error_set(err, "the database's answer is not JSON");
    return QUERY_FAILED;
}
