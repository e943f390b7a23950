#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "base/period_text.h"
#include "store/export/export.h"

enum { PAGE_ROWS = 4096 };
enum { NEXT_NUMBER, NEXT_STAMP, NEXT_IS_NEW, NEXT_LAST };
enum { TROUBLE_CAUSE, TROUBLE_APPLIANCE, TROUBLE_SINCE, TROUBLE_UNTIL, TROUBLE_LAST };

#define PAGE_FROM(function)                                                                        \
    "SELECT concat_ws('.', $7::text, to_hex(second), to_hex(key), to_hex(n)) AS cursor, (item).* " \
    "FROM hopstitch_shard." function "($1, $2, $3, $4, $5, $6)"

struct step {
    struct follower *follower;
    struct database *database;
    const char *scope;
    int64_t wanted; /* the first arrival that may have more rows */
    struct export_cursor place;
    bool has_arrival;
};

static int64_t number_at(const PGresult *rows, int row, int column)
{
    return strtoll(PQgetvalue(rows, row, column), NULL, 10);
}

static const char *kind_name(const struct follower *follower)
{
    return follower->request->kind == EXPORT_ORDERS ? "orders" : "journeys";
}

/* For the caller to free. */
static char *scope_json(const struct export_request *request)
{
    cJSON *json = cJSON_CreateObject();
    json_add_text(json, "kind", request->kind == EXPORT_ORDERS ? "order_parts" : "chunks");
    json_add_text(json, "appliance", request->appliance);
    json_add_text(json, "path", request->path);
    json_add_integer(json, "since_ns", request->from_ns);
    json_add_integer(json, "until_ns", request->to_ns);
    char *text = cJSON_PrintUnformatted(json);
    cJSON_Delete(json);
    return text;
}

static int find_arrival(struct step *step, struct error *err)
{
    struct export_cursor *cursor = &step->follower->cursor;
    const struct short_text seen = format_digits(cursor->arrival), stamp = format_digits(cursor->stamp);
    const struct short_text wanted = format_digits(step->wanted);
    PGresult *row = database_query(step->database,
                                   STATEMENT("SELECT * FROM hopstitch_shard.next_arrival($1, $2, $3, $4)", step->scope,
                                             seen.text, stamp.text, wanted.text),
                                   err);
    if (!row)
        return -1;
    /* What was dropped or replaced before a new export began is no loss to it. */
    if (!cursor->arrival && !step->follower->has_started)
        cursor->known = number_at(row, 0, NEXT_LAST);
    step->follower->has_started = true;
    step->has_arrival = PQgetvalue(row, 0, NEXT_IS_NEW)[0] == 't';
    step->place = *cursor;
    if (number_at(row, 0, NEXT_NUMBER) != cursor->arrival)
        step->place = (struct export_cursor){number_at(row, 0, NEXT_NUMBER), number_at(row, 0, NEXT_STAMP),
                                             cursor->known, .second = -1};
    PQclear(row);
    return 0;
}

static void tell_trouble(struct follower *follower, const PGresult *rows, int row)
{
    const struct zone *zone = follower->request->zone;
    const bool dropped = strcmp(PQgetvalue(rows, row, TROUBLE_CAUSE), "dropped") == 0;
    struct error trouble;
    error_set(&trouble, "%s %s of %s from %.19s until %.19s, %s",
              dropped ? "retention has overtaken the cursor, and dropped" : "an import has replaced",
              kind_name(follower), PQgetvalue(rows, row, TROUBLE_APPLIANCE),
              format_local_instant(number_at(rows, row, TROUBLE_SINCE), zone).text,
              format_local_instant(number_at(rows, row, TROUBLE_UNTIL), zone).text,
              dropped ? "so the export may lack some" : "which were exported; the new ones follow");
    if (strcmp(trouble.text, follower->last_trouble.text) != 0)
        log_warning("%s", trouble.text);
    follower->last_trouble = trouble;
    follower->had_trouble = true;
}

/* Moves the cursor's `known` on. */
static int check_for_trouble(struct step *step, int64_t reached, struct error *err)
{
    struct export_cursor *cursor = &step->follower->cursor;
    const struct short_text known = format_digits(cursor->known), wanted = format_digits(step->wanted);
    const struct short_text last = format_digits(reached);
    PGresult *rows = database_query(step->database,
                                    STATEMENT("SELECT * FROM hopstitch_shard.export_troubles($1, $2, $3, $4)",
                                              step->scope, known.text, wanted.text, last.text),
                                    err);
    if (!rows)
        return -1;
    for (int row = 0; row + 1 < PQntuples(rows); row++)
        tell_trouble(step->follower, rows, row);
    step->place.known = cursor->known = number_at(rows, PQntuples(rows) - 1, TROUBLE_LAST);
    PQclear(rows);
    return 0;
}

static PGresult *read_page(const struct step *step, struct error *err)
{
    const struct export_cursor *place = &step->place;
    const enum export_kind kind = step->follower->request->kind;
    const struct short_text numbers[] = {format_digits(place->arrival), format_digits(place->second),
                                         format_digits(place->key), format_digits(place->n),
                                         format_digits(step->has_arrival ? PAGE_ROWS : 0)};
    char prefix[CURSOR_BYTES];
    export_cursor_prefix(place, kind, prefix);
    return database_query(step->database,
                          STATEMENT(kind == EXPORT_ORDERS ? PAGE_FROM("arrived_orders") : PAGE_FROM("arrived_journeys"),
                                    step->scope, numbers[0].text, numbers[1].text, numbers[2].text, numbers[3].text,
                                    numbers[4].text, prefix),
                          err);
}

/* A write for each row, so that a pipe's reader gets no half of one if we are killed. */
static int print_page(struct step *step, const PGresult *page, struct error *err)
{
    struct follower *follower = step->follower;
    const int count = PQntuples(page);
    if (page && !follower->has_header)
        print_header(follower->request->format, page);
    follower->has_header = true;
    for (int row = 0; !fflush(stdout) && row < count; row++)
        print_row(follower->request->format, page, row);
    if (ferror(stdout))
        return error_set(err, "cannot write the results: %m");
    const int64_t known = step->place.known;
    if (count && export_cursor_read(PQgetvalue(page, count - 1, 0), follower->request->kind, &step->place, err))
        return -1;
    follower->cursor = step->place;
    follower->cursor.known = known;
    follower->arrival_is_done = count < PAGE_ROWS;
    return step->has_arrival ? 0 : FOLLOWER_CAUGHT_UP;
}

static int take_step(struct step *step, struct error *err)
{
    /* The first check is what the rows' cursors record. The second covers what went while they were read. */
    if (find_arrival(step, err) || check_for_trouble(step, step->follower->cursor.arrival, err))
        return -1;
    if (!step->has_arrival && step->follower->has_header)
        return print_page(step, NULL, err);
    PGresult *page = read_page(step, err);
    const int result = !page || check_for_trouble(step, step->place.arrival, err) ? -1 : print_page(step, page, err);
    PQclear(page);
    return result;
}

int follower_step(struct follower *follower, struct database *database, struct error *err)
{
    char *scope = scope_json(follower->request);
    struct step step = {follower, database, scope, follower->cursor.arrival + follower->arrival_is_done};
    const int result = take_step(&step, err);
    free(scope);
    return result;
}

int follower_note_held(const struct follower *follower, struct database *database, struct error *err)
{
    char *scope = scope_json(follower->request);
    PGresult *row = database_query(database, STATEMENT("SELECT hopstitch_shard.held_since($1)", scope), err);
    free(scope);
    if (!row)
        return -1;
    if (!PQgetisnull(row, 0, 0))
        log_note("some imported %s from %.19s on are held back until their import ends, or its next file makes them "
                 "final; an export with none of --follow, --cursor and --output has them as they are",
                 kind_name(follower), format_local_instant(number_at(row, 0, 0), follower->request->zone).text);
    PQclear(row);
    return 0;
}
