#include "store/reimport/stored_ranges.h"

#include "base/units.h"
#include "store/database.h"
#include "store/ingest/rows.h"

enum { WINDOW_SECONDS = 600 };
enum { SINCE, UNTIL, COUNT, FIRST_HOP, IS_COMPARED };

static void read_window(const struct stored_ranges *stored, struct lookup *lookup, struct range_window *window)
{
    const struct short_text numbers[] = {format_digits((int64_t)lookup->run),
                                         format_digits(window->end_second - WINDOW_SECONDS),
                                         format_digits(window->end_second), format_digits(lookup->terms.apart_until_ns),
                                         format_digits(stored->timeout_ns)};
    const char *parameters[] = {numbers[0].text, stored->kind,    stored->subject, numbers[1].text,
                                numbers[2].text, numbers[3].text, numbers[4].text};
    PGresult *rows = lookup_ask(lookup, "SELECT * FROM hopstitch_private.stored_ranges($1, $2, $3, $4, $5, $6, $7)",
                                parameters, COUNT_OF(parameters));
    window->ranges.count = 0;
    for (int row = 0; row < PQntuples(rows); row++) {
        struct stored_range *range = ARRAY_PUSH(window->ranges);
        *range = (struct stored_range){field_bigint(rows, row, SINCE), field_bigint(rows, row, UNTIL),
                                       field_bigint(rows, row, COUNT),
                                       .is_compared = lookup->terms.is_compared && *PQgetvalue(rows, row, IS_COMPARED)};
        const int64_t bits = PQgetisnull(rows, row, FIRST_HOP) ? 0 : field_bigint(rows, row, FIRST_HOP);
        memcpy(&range->first_hop_ns, &bits, sizeof bits);
    }
    PQclear(rows);
}

const range_list *stored_ranges_find(struct stored_ranges *stored, struct lookup *lookup, int64_t second)
{
    stored->found.count = 0;
    if (second < lookup->first_second || second > lookup->last_second)
        return &stored->found;
    const int64_t number = second / WINDOW_SECONDS;
    struct range_window *window = &stored->windows[number % RANGE_WINDOWS];
    if (window->end_second != (number + 1) * WINDOW_SECONDS) {
        window->end_second = (number + 1) * WINDOW_SECONDS;
        read_window(stored, lookup, window);
    }
    for (size_t i = 0; i < window->ranges.count && window->ranges.items[i].since_ns / NS_PER_S <= second; i++)
        if (window->ranges.items[i].until_ns >= second * NS_PER_S)
            *ARRAY_PUSH(stored->found) = window->ranges.items[i];
    return &stored->found;
}

void stored_ranges_free(struct stored_ranges *stored)
{
    for (size_t i = 0; i < RANGE_WINDOWS; i++)
        free(stored->windows[i].ranges.items);
    free(stored->found.items);
}
