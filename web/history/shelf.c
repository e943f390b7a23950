#include "web/history/shelf.h"

#include <pthread.h>

#include "base/array.h"
#include "base/clock.h"

struct shelf {
    pthread_mutex_t lock;
    struct record *oldest, *newest;
    size_t bytes, limit_bytes;
    int64_t dropped_until_ns;
    struct record *newest_by_tag[];
};

struct record *record_create(size_t payload_bytes, size_t tag, int64_t begin_ns, int64_t end_ns)
{
    struct record *record = must_calloc(1, sizeof *record + payload_bytes);
    atomic_init(&record->references, 1);
    record->bytes = sizeof *record + payload_bytes;
    record->tag = tag;
    record->begin_ns = begin_ns;
    record->end_ns = end_ns;
    return record;
}

struct record *record_share(struct record *record)
{
    atomic_fetch_add(&record->references, 1);
    return record;
}

void record_release(struct record *record)
{
    if (record && atomic_fetch_sub(&record->references, 1) == 1)
        free(record);
}

struct shelf *shelf_create(size_t limit_bytes, size_t tag_count)
{
    struct shelf *shelf = must_calloc(1, sizeof *shelf + tag_count * sizeof(struct record *));
    pthread_mutex_init(&shelf->lock, NULL);
    shelf->limit_bytes = limit_bytes;
    shelf->dropped_until_ns = TIME_NONE;
    return shelf;
}

static void drop_oldest(struct shelf *shelf)
{
    struct record *record = shelf->oldest;
    shelf->oldest = record->next;
    *(record->newer ? &record->newer->older : &shelf->newest_by_tag[record->tag]) = NULL;
    shelf->bytes -= record->bytes;
    shelf->dropped_until_ns = max_ns(shelf->dropped_until_ns, record->end_ns);
    record_release(record);
}

void shelf_free(struct shelf *shelf)
{
    while (shelf->oldest)
        drop_oldest(shelf);
    pthread_mutex_destroy(&shelf->lock);
    free(shelf);
}

void shelf_add(struct shelf *shelf, struct record *record)
{
    pthread_mutex_lock(&shelf->lock);
    while (shelf->oldest && shelf->bytes + record->bytes > shelf->limit_bytes)
        drop_oldest(shelf);
    *(shelf->oldest ? &shelf->newest->next : &shelf->oldest) = record;
    shelf->newest = record;
    struct record *older = record->older = shelf->newest_by_tag[record->tag];
    record->reach_ns = older ? max_ns(older->reach_ns, record->end_ns) : record->end_ns;
    if (older)
        older->newer = record;
    shelf->newest_by_tag[record->tag] = record;
    shelf->bytes += record->bytes;
    pthread_mutex_unlock(&shelf->lock);
}

struct shelf *shelf_revise(struct shelf *shelf, size_t tag_count,
                           bool (*revise)(const void *context, struct record *record), const void *context)
{
    struct shelf *revised = shelf_create(shelf->limit_bytes, tag_count);
    revised->dropped_until_ns = shelf->dropped_until_ns;
    for (struct record *record; (record = shelf->oldest);) {
        shelf->oldest = record->next;
        record->next = record->newer = NULL;
        if (revise(context, record))
            shelf_add(revised, record);
        else
            record_release(record);
    }
    shelf_free(shelf);
    return revised;
}

int64_t shelf_dropped_until(struct shelf *shelf)
{
    pthread_mutex_lock(&shelf->lock);
    int64_t until_ns = shelf->dropped_until_ns;
    pthread_mutex_unlock(&shelf->lock);
    return until_ns;
}

static int compare_beginnings(const void *first, const void *second)
{
    const struct record *a = *(struct record *const *)first, *b = *(struct record *const *)second;
    return (a->begin_ns > b->begin_ns) - (a->begin_ns < b->begin_ns);
}

struct loan shelf_borrow(struct shelf *shelf, size_t tag, int64_t from_ns, int64_t to_ns)
{
    ARRAY_OF(struct record *) found = {0};
    pthread_mutex_lock(&shelf->lock);
    for (struct record *record = shelf->newest_by_tag[tag]; record && record->reach_ns >= from_ns;
         record = record->older)
        if (record->end_ns >= from_ns && record->begin_ns < to_ns)
            *ARRAY_PUSH(found) = record_share(record);
    pthread_mutex_unlock(&shelf->lock);
    struct loan loan = {found.count, must_realloc(NULL, found.count, sizeof(struct record *))};
    for (size_t i = 0; i < found.count; i++)
        loan.records[i] = found.items[found.count - 1 - i];
    free(found.items);
    qsort(loan.records, loan.count, sizeof(struct record *), compare_beginnings);
    return loan;
}

void loan_return(struct loan *loan)
{
    for (size_t i = 0; i < loan->count; i++)
        record_release(loan->records[i]);
    free(loan->records);
    *loan = (struct loan){0};
}
