#include "correlate/feeds/receipts.h"

#include <stdlib.h>

#include "base/clock.h"

void receipts_free(struct receipts *receipts)
{
    free(receipts->all.items);
    *receipts = (struct receipts){0};
}

static void trim(struct receipts *receipts, int64_t before_ns)
{
    const struct receipt *all = receipts->all.items;
    size_t count = receipts->all.count, oldest = 0;
    /* Two in a row must be recent, so that one wild time does not keep all that follow it. */
    while (oldest < count &&
           (all[oldest].time_ns < before_ns || (oldest + 1 < count && all[oldest + 1].time_ns < before_ns &&
                                                all[oldest].time_ns > all[count - 1].time_ns)))
        oldest++;
    if (count - oldest > MAX_RECEIPTS / 2)
        oldest = count - MAX_RECEIPTS / 2;
    ARRAY_REMOVE(receipts->all, 0, oldest);
    receipts->end = receipts->all.count ? receipts->end : 0;
    for (size_t i = 0; i < MAX_LINES; i++)
        receipts->hints[i] = receipts->hints[i] > oldest ? receipts->hints[i] - oldest : 0;
    const size_t wanted = 2 * receipts->all.count + 16;
    if (receipts->all.capacity < wanted - wanted / 4 || receipts->all.capacity > 4 * wanted) {
        receipts->all.capacity = wanted;
        receipts->all.items = must_realloc(receipts->all.items, wanted, sizeof *all);
    }
}

void receipts_make_room(struct receipts *receipts, int64_t time_ns, int64_t life_ns)
{
    /* The last one has to agree, so that one wild time does not end them all. */
    const size_t count = receipts->all.count;
    trim(receipts, (count ? min_ns(time_ns, receipts->all.items[count - 1].time_ns) : time_ns) - life_ns);
}

size_t receipts_search(const struct receipts *receipts, uint64_t number)
{
    const struct receipt *all = receipts->all.items;
    size_t high = receipts->all.count, reach = 1;
    /* A copy is usually of the newest, so the search widens from there. */
    for (; reach <= high && receipt_end(&all[high - reach]) > number; reach *= 2)
        high -= reach;
    size_t low = reach <= high ? high - reach + 1 : 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (receipt_end(&all[middle]) > number)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Makes a receipt end at `number`, if one spans it. Returns the first that starts from there on. */
static size_t cut_at(struct receipts *receipts, uint64_t number)
{
    size_t index = receipts_search(receipts, number);
    if (index == receipts->all.count || receipts->all.items[index].first >= number)
        return index;
    const struct receipt whole = receipts->all.items[index];
    receipts->all.items[index] = (struct receipt){whole.first, whole.time_ns, number - whole.first};
    *ARRAY_INSERT(receipts->all, index + 1) = (struct receipt){number, whole.time_ns, receipt_end(&whole) - number};
    return index + 1;
}

void receipts_insert(struct receipts *receipts, const struct receipt *receipt)
{
    if (receipts->all.count >= MAX_RECEIPTS)
        trim(receipts, INT64_MIN);
    const size_t first = cut_at(receipts, receipt->first), end = cut_at(receipts, receipt_end(receipt));
    if (first == end)
        ARRAY_INSERT(receipts->all, first);
    else
        ARRAY_REMOVE(receipts->all, first + 1, end - first - 1);
    receipts->all.items[first] = *receipt;
    receipts->end = receipt_end(&receipts->all.items[receipts->all.count - 1]);
}

void receipts_carry(struct receipts *receipts, struct snapshot *snapshot)
{
    const size_t count = snapshot_count(snapshot, receipts->all.count, 2 * MAX_RECEIPTS);
    /* The room decides when old ones are next forgotten. */
    const size_t room = snapshot_number(snapshot, (int64_t)receipts->all.capacity), most_room = 8 * count + 64;
    if (snapshot->is_loading && count) {
        receipts->all.count = count;
        receipts->all.capacity = room < count || room > most_room ? most_room : room;
        receipts->all.items = must_calloc(receipts->all.capacity, sizeof *receipts->all.items);
    }
    /* There may be millions, so each is told by how it differs from the one before. */
    uint64_t end = 0, time_ns = 0;
    for (size_t i = 0; i < count; i++) {
        struct receipt *receipt = &receipts->all.items[i];
        receipt->first = end + snapshot_number(snapshot, (int64_t)(receipt->first - end));
        time_ns += snapshot_number(snapshot, (int64_t)(receipt->time_ns - time_ns));
        receipt->time_ns = (int64_t)(time_ns % TIME_LIMIT);
        SNAPSHOT(snapshot, receipt->count);
        SNAPSHOT(snapshot, receipt->bytes);
        SNAPSHOT(snapshot, receipt->messages);
        SNAPSHOT(snapshot, receipt->fingerprint);
        snapshot->failed |= receipt->first < end || receipt_end(receipt) <= receipt->first;
        end = receipt_end(receipt);
    }
    receipts->end = end;
}
