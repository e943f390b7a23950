#include "correlate/stitch/latest_entries.h"

#include "base/clock.h"

/* Only an event that is out of turn has to go back along a chain. */
enum { MOST_STEPS_BACK = 1 << 12 };

struct latest_entry {
    struct ring_link link; /* its key is the id_key */
    uint32_t number;       /* in the part, which may no longer have it */
    uint32_t reviewed;     /* `number` when the record was added. It is looked at again when that entry has gone */
    uint8_t kind;
    int64_t given_ns, found_ns; /* when the entry got the ID, and when an event last asked for it */
};

void latest_entries_init(struct latest_entries *latest)
{
    ring_init(&latest->ids, sizeof(struct latest_entry));
}

void latest_entries_free(struct latest_entries *latest)
{
    ring_free(&latest->ids);
}

void latest_entries_reset(struct latest_entries *latest, const struct path_part *part)
{
    ring_remove_oldest(&latest->ids, ring_count(&latest->ids));
    latest->next = part->ring.tail;
}

static const uint8_t *long_id(const struct path_part *part, uint32_t number)
{
    return ring_block_of(&part->ring, number)->text.data + part_entry(part, number)->text_at;
}

/* `text` is that of a long ID, or NULL. */
static struct latest_entry *record_of(const struct latest_entries *latest, const struct path_part *part, uint64_t key,
                                      enum word_kind kind, const uint8_t *text)
{
    struct ring_walk walk = ring_walk(&latest->ids, key);
    for (struct latest_entry *record; (record = ring_walk_on(&latest->ids, &walk));)
        if (record->link.key == key && record->kind == kind &&
            (!text || (ring_has(&part->ring, record->number) && same_stored_text(long_id(part, record->number), text))))
            return record;
    return NULL;
}

static void add_record(struct latest_entries *latest, struct latest_entry wanted)
{
    struct latest_entry *record = ring_add(&latest->ids, wanted.link.key);
    wanted.link = record->link;
    wanted.reviewed = wanted.number;
    *record = wanted;
}

/* An ID that still has an entry goes to the back, so that it holds up none that has not. */
static void forget_gone(struct latest_entries *latest, const struct path_part *part)
{
    while (ring_count(&latest->ids)) {
        const struct latest_entry oldest = *(struct latest_entry *)ring_at(&latest->ids, latest->ids.tail);
        if (ring_has(&part->ring, oldest.reviewed))
            return;
        ring_remove_oldest(&latest->ids, 1);
        if (ring_has(&part->ring, oldest.number))
            add_record(latest, oldest);
    }
}

int64_t latest_entries_read(struct latest_entries *latest, const struct path_part *part, int64_t time_ns)
{
    int64_t missed_ns = INT64_MAX;
    forget_gone(latest, part);
    if (latest->next - part->ring.tail > ring_count(&part->ring))
        latest->next = part->ring.tail;
    for (; latest->next != part->ring.head; latest->next++) {
        const struct journey_entry *entry = part_entry(part, latest->next);
        const int64_t given_ns = entry_time_ns(entry);
        if (given_ns > time_ns)
            break;
        struct latest_entry *record = record_of(latest, part, entry->link.key, entry->kind,
                                                entry->kind == WORD_LONG_TEXT ? long_id(part, latest->next) : NULL);
        if (!record) {
            add_record(latest, (struct latest_entry){entry->link, latest->next, 0, entry->kind, given_ns, TIME_NONE});
            continue;
        }
        if (UNLIKELY(given_ns <= record->found_ns))
            missed_ns = min_ns(missed_ns, given_ns);
        if (LIKELY(given_ns >= record->given_ns) || !ring_has(&part->ring, record->number)) {
            record->number = latest->next;
            record->given_ns = given_ns;
        }
    }
    return missed_ns;
}

struct journey_entry *latest_entries_find(struct latest_entries *latest, const struct path_part *part,
                                          const struct event *event, const uint8_t *text, uint32_t *number)
{
    const enum word_kind kind = event_id_kind(event);
    struct latest_entry *record = record_of(latest, part, id_key(event->id, kind), kind,
                                            kind == WORD_LONG_TEXT ? text + (uint32_t)event->id : NULL);
    if (!record)
        return NULL;
    record->found_ns = max_ns(record->found_ns, event->time_ns);
    struct ring_walk walk = {part->ring.head, record->number};
    struct journey_entry *entry;
    for (size_t steps = 0; steps < MOST_STEPS_BACK && (entry = ring_walk_on(&part->ring, &walk)); steps++) {
        if (entry_time_ns(entry) <= event->time_ns && has_id(entry, &part->ring, walk.number, event->id, kind, text)) {
            *number = walk.number;
            return entry;
        }
    }
    return NULL;
}
