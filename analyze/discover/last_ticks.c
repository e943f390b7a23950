#include "analyze/discover/last_ticks.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "analyze/discover/round_trips.h"
#include "analyze/discover/stream_text.h"
#include "base/memory.h"
#include "base/slot_table.h"

static const char *const feed_fields[] = {"symbol", "symbol_index"};
static const char *const order_fields[] = {"Symbol", "symbol", "SecurityID"};
static const struct {
    const char *text;
    int64_t ns;
} timeouts[] = {{"10ms", 10 * NS_PER_MS}, {"100ms", 100 * NS_PER_MS}, {"1s", NS_PER_S}};

enum { FEED_FIELDS = COUNT_OF(feed_fields), ORDER_FIELDS = COUNT_OF(order_fields), TIMEOUTS = COUNT_OF(timeouts) };
enum { MAX_SYMBOLS = 1 << 18, MAX_TICK_TYPES = 64 };

/* One field of one feed protocol. */
struct feed_column {
    size_t type_count;
    char types[MAX_TICK_TYPES][TYPE_NAME_BYTES]; /* of the messages that have it */
    /* The orders, by protocol and field, that followed a tick with their value. */
    struct followers {
        uint64_t count;          /* within the longest timeout */
        uint64_t well[TIMEOUTS]; /* within half of each */
    } followers[CANDIDATE_COUNT][ORDER_FIELDS];
};

struct last_ticks {
    struct slot_table symbols; /* of all columns */
    int64_t last_ns[MAX_SYMBOLS];
    uint64_t orders[CANDIDATE_COUNT], messages[CANDIDATE_COUNT], ticks[CANDIDATE_COUNT][FEED_FIELDS];
    struct feed_column columns[CANDIDATE_COUNT][FEED_FIELDS];
};

struct last_ticks *last_ticks_create(void)
{
    struct last_ticks *ticks = must_calloc(1, sizeof *ticks);
    slot_table_init(&ticks->symbols, MAX_SYMBOLS);
    return ticks;
}

void last_ticks_free(struct last_ticks *ticks)
{
    slot_table_free(&ticks->symbols);
    free(ticks);
}

struct visit {
    struct last_ticks *ticks;
    const struct sighting *sighting;
    unsigned seen; /* a bit for each field */
};

/* Returns `count` for any other name. */
static size_t index_of(const char *field, const char *const *names, size_t count)
{
    size_t index = 0;
    while (index < count && strcmp(field, names[index]) != 0)
        index++;
    return index;
}

static uint64_t symbol_key(size_t feed, size_t field, const struct value *value)
{
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length;
    const char *text = value_spell(value, scratch, &length);
    return XXH3_64bits_withSeed(text, length, feed * FEED_FIELDS + field);
}

static void note_type(struct feed_column *column, const char *type)
{
    size_t at = 0;
    while (at < column->type_count && strcmp(column->types[at], type) != 0)
        at++;
    if (at == column->type_count && at < MAX_TICK_TYPES)
        snprintf(column->types[column->type_count++], TYPE_NAME_BYTES, "%s", type);
}

static void see_feed_field(void *context, const char *name, const struct value *value)
{
    struct visit *visit = context;
    struct last_ticks *ticks = visit->ticks;
    const size_t feed = visit->sighting->candidate - candidates, field = index_of(name, feed_fields, FEED_FIELDS);
    if (field == FEED_FIELDS)
        return;
    ticks->ticks[feed][field] += !(visit->seen >> field & 1);
    visit->seen |= 1U << field;
    note_type(&ticks->columns[feed][field], visit->sighting->type);
    const uint64_t key = symbol_key(feed, field, value);
    const int slot = slot_table_find(&ticks->symbols, key);
    ticks->last_ns[slot == NO_SLOT ? slot_table_claim(&ticks->symbols, key, &(bool){false}) : slot] =
        visit->sighting->time_ns;
}

static void see_order_field(void *context, const char *name, const struct value *value)
{
    struct visit *visit = context;
    struct last_ticks *ticks = visit->ticks;
    const size_t own = index_of(name, order_fields, ORDER_FIELDS);
    if (own == ORDER_FIELDS || visit->seen >> own & 1)
        return;
    visit->seen |= 1U << own;
    for (size_t feed = 0; feed < CANDIDATE_COUNT; feed++) {
        for (size_t field = 0; field < FEED_FIELDS; field++) {
            const int slot =
                ticks->ticks[feed][field] ? slot_table_find(&ticks->symbols, symbol_key(feed, field, value)) : NO_SLOT;
            if (slot == NO_SLOT)
                continue;
            /* Two ports of a capture may be a little out of order. */
            const int64_t after_ns = llabs(visit->sighting->time_ns - ticks->last_ns[slot]);
            struct followers *followers =
                &ticks->columns[feed][field].followers[visit->sighting->candidate - candidates][own];
            followers->count += after_ns <= timeouts[TIMEOUTS - 1].ns;
            for (size_t i = 0; i < TIMEOUTS; i++)
                followers->well[i] += after_ns <= timeouts[i].ns / 2;
        }
    }
}

void last_ticks_add(struct last_ticks *ticks, const struct sighting *sighting)
{
    const size_t index = sighting->candidate - candidates;
    struct visit visit = {ticks, sighting};
    if (sighting->candidate->role == ROLE_FEED) {
        ticks->messages[index]++;
        sighting->codec->each_field(sighting->codec, sighting->message, see_feed_field, &visit);
    } else if (is_order_request(sighting) && strcmp(sighting->type, new_order_type(sighting->candidate)) == 0) {
        ticks->orders[index]++;
        sighting->codec->each_field(sighting->codec, sighting->message, see_order_field, &visit);
    }
}

struct meeting {
    size_t feed, orders, feed_field, order_field;
    const struct followers *followers;
};

/* The fields in which most orders follow a tick. False if too few do: small numbers can be equal by chance. */
static bool find_meeting(const struct last_ticks *ticks, size_t feed, size_t orders, struct meeting *best)
{
    *best = (struct meeting){feed, orders, 0, 0, &ticks->columns[feed][0].followers[orders][0]};
    for (size_t field = 0; field < FEED_FIELDS; field++)
        for (size_t own = 0; own < ORDER_FIELDS; own++)
            if (ticks->columns[feed][field].followers[orders][own].count > best->followers->count)
                *best = (struct meeting){feed, orders, field, own, &ticks->columns[feed][field].followers[orders][own]};
    return best->followers->count && best->followers->count * 20 >= ticks->orders[orders];
}

/* The shortest that is twice what all but one in a thousand took. A shorter one would hide the tail. */
static const char *timeout_for(const struct followers *followers)
{
    size_t index = 0;
    while (index + 1 < TIMEOUTS && followers->well[index] < followers->count - followers->count / 1000)
        index++;
    return timeouts[index].text;
}

static void write_path(const struct last_ticks *ticks, const struct meeting *meeting, bool is_alone,
                       const struct stream_plan *plan, struct buffer *out)
{
    const struct candidate *feed = &candidates[meeting->feed], *orders = &candidates[meeting->orders];
    const struct feed_column *column = &ticks->columns[meeting->feed][meeting->feed_field];
    const char *field = feed_fields[meeting->feed_field];
    const uint64_t messages = ticks->messages[meeting->feed],
                   without = messages - ticks->ticks[meeting->feed][meeting->feed_field];
    buffer_printf(out,
                  "  # The link is inferred: with no marks, each order is tied to the last tick of its symbol.\n"
                  "  # %" PRIu64 " of %" PRIu64 " orders came within a second of one. Take out the types that you do "
                  "not trade on.\n",
                  meeting->followers->count, ticks->orders[meeting->orders]);
    if (without)
        buffer_printf(out,
                      "  # %" PRIu64 " of the feed's %" PRIu64 " messages have no `%s`. If you trade on those, give "
                      "them one by a look-up.\n",
                      without, messages, field);
    buffer_printf(out, "  - name: ");
    if (!is_alone)
        buffer_printf(out, "%s.%s.", feed->protocol, orders->protocol);
    buffer_printf(out,
                  "tick_to_trade\n    timeout: %s\n    keep: notable # not the ticks that no order followed\n"
                  "    steps:\n      - {name: tick, stream: ",
                  timeout_for(meeting->followers));
    stream_text_write_names(plan, feed, out);
    for (size_t i = 0; i < column->type_count; i++)
        buffer_printf(out, "%s\"%s\"", i ? ", " : ", type: [", column->types[i]);
    buffer_printf(out, "], id: %s}\n      - {name: order, stream: ", field);
    stream_text_write_names(plan, orders, out);
    buffer_printf(out, ", type: \"%s\", id: %s, match: last_before, becomes: %s}\n", new_order_type(orders),
                  order_fields[meeting->order_field], order_id_field(orders));
}

void last_ticks_write(const struct last_ticks *ticks, const struct stream_plan *plan, struct buffer *out)
{
    struct meeting meetings[CANDIDATE_COUNT * CANDIDATE_COUNT];
    size_t count = 0;
    for (size_t feed = 0; feed < CANDIDATE_COUNT; feed++)
        for (size_t orders = 0; orders < CANDIDATE_COUNT; orders++)
            count += find_meeting(ticks, feed, orders, &meetings[count]);
    for (size_t i = 0; i < count; i++)
        write_path(ticks, &meetings[i], count == 1, plan, out);
}

void last_ticks_write_hints(const struct last_ticks *ticks, const struct stream_plan *plan, struct buffer *out)
{
    for (const struct candidate *feed = candidates; feed < candidates + CANDIDATE_COUNT; feed++) {
        if (strcmp(feed->protocol, "mdp3") != 0 || !ticks->messages[feed - candidates])
            continue;
        for (const struct candidate *orders = candidates; orders < candidates + CANDIDATE_COUNT; orders++) {
            const bool has_security_id =
                strcmp(orders->protocol, "ilink3") == 0 || strcmp(orders->protocol, "fix") == 0;
            if (!ticks->orders[orders - candidates] || !has_security_id)
                continue;
            buffer_printf(
                out,
                "\n# Only a `schema` shows an SBE stream's security IDs. With that, this path ties each order "
                "to the last\n# tick of its instrument. The link is inferred. Give `tick` the `type`s that "
                "you trade on.\n#  - name: %s.tick_to_trade\n#    timeout: 100ms\n#    keep: notable\n"
                "#    steps:\n#      - {name: tick, stream: ",
                orders->protocol);
            stream_text_write_names(plan, feed, out);
            buffer_printf(out, ", id: SecurityID}\n#      - {name: order, stream: ");
            stream_text_write_names(plan, orders, out);
            buffer_printf(out, ", type: \"%s\", id: SecurityID, match: last_before, becomes: %s}\n",
                          new_order_type(orders), order_id_field(orders));
        }
    }
}
