#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "store/export/export.h"

/* Hubs send conditions on to their shards only if those are plain, hence the period twice. */
#define IN_SCOPE                                                                                      \
    " WHERE time >= to_timestamp($1::float8) AND time <= to_timestamp($2::float8) AND time_ns >= $3 " \
    "AND time_ns < $4 AND ($5::text IS NULL OR appliance = $5)"

int export_check(struct database *database, const struct export_request *request, int64_t *last_ns, struct error *err)
{
    static const char sql[] =
        "SELECT to_ns(coalesce(CASE WHEN $3 THEN (SELECT max(time) FROM feed_health WHERE $1::text IS NULL"
        "                                                                              OR appliance = $1)"
        "                           ELSE (SELECT max(last_time) FROM paths WHERE appliance = coalesce($1, appliance)"
        "                                                                    AND path = coalesce($2, path)) END, "
        "now())),"
        "       $1 IS NULL OR EXISTS (SELECT FROM runs WHERE appliance = $1),"
        "       $2::text IS NULL OR EXISTS (SELECT FROM paths WHERE path = $2),"
        "       (SELECT coalesce(string_agg(DISTINCT path, ', '), 'none') FROM paths)";
    PGresult *row = database_query(
        database, STATEMENT(sql, request->appliance, request->path, request->kind == EXPORT_ORDERS ? "t" : "f"), err);
    if (!row)
        return -1;
    int result = 0;
    *last_ns = strtoll(PQgetvalue(row, 0, 0), NULL, 10);
    if (PQgetvalue(row, 0, 1)[0] != 't')
        result = error_set(err, "no appliance '%s' has stored anything", request->appliance);
    else if (PQgetvalue(row, 0, 2)[0] != 't')
        result = error_set(err, "there is no path '%s'; the paths are: %s", request->path, PQgetvalue(row, 0, 3));
    PQclear(row);
    return result;
}

/* Takes over the result. */
static int print_result(struct printer *printer, PGresult *result, struct error *err)
{
    if (PQresultStatus(result) == PGRES_SINGLE_TUPLE) {
        printer_add_row(printer, result);
        return ferror(stdout) ? error_set(err, "cannot write the results: %m") : 0;
    }
    int failed = 0;
    const char *message = PQresultErrorMessage(result);
    if (PQresultStatus(result) == PGRES_TUPLES_OK)
        printer_finish(printer, result);
    else
        failed = error_set(err, "the export is incomplete: %.*s", (int)strcspn(message, "\n"), message);
    PQclear(result);
    return failed;
}

int export_view(struct database *database, const struct export_request *request, struct error *err)
{
    const struct short_text bounds[] = {format_digits(request->from_ns / NS_PER_S),
                                        format_digits(request->to_ns / NS_PER_S), format_digits(request->from_ns),
                                        format_digits(request->to_ns)};
    const char *values[] = {bounds[0].text, bounds[1].text,     bounds[2].text,
                            bounds[3].text, request->appliance, request->path};
    const bool of_orders = request->kind == EXPORT_ORDERS;
    const char *sql = of_orders ? "SELECT * FROM orders" IN_SCOPE
                                : "SELECT * FROM journeys" IN_SCOPE " AND ($6::text IS NULL OR path = $6)";
    PGconn *connection = database->connection;
    if (PQsetnonblocking(connection, 0) ||
        !PQsendQueryParams(connection, sql, of_orders ? 5 : 6, NULL, values, NULL, NULL, 0) ||
        !PQsetSingleRowMode(connection))
        return error_set(err, "%.*s", (int)strcspn(PQerrorMessage(connection), "\n"), PQerrorMessage(connection));
    struct printer printer = {.format = request->format};
    int failed = 0;
    for (PGresult *result; !failed && (result = PQgetResult(connection));)
        failed = print_result(&printer, result, err);
    printer_discard(&printer);
    return failed;
}
