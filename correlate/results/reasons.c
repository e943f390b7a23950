#include "correlate/results/reasons.h"

#include <string.h>

/* A forwarder drains its rings in turn, so a lost datagram's marks may lie a little outside its neighbours'. */
#define TAP_DISORDER_NS NS_PER_MS

static int by_end(const void *left, const void *right)
{
    const struct loss *a = left, *b = right;
    if (a->end_ns != b->end_ns)
        return a->end_ns < b->end_ns ? -1 : 1;
    if (a->begin_ns != b->begin_ns)
        return a->begin_ns < b->begin_ns ? -1 : 1;
    return (int)a->reason - (int)b->reason;
}

static void remember(struct loss_list *losses, const struct loss *loss)
{
    if (losses->list.count == REMEMBERED_LOSSES) {
        losses->forgotten_end_ns = losses->list.items[REMEMBERED_LOSSES / 2 - 1].latest_end_ns;
        ARRAY_REMOVE(losses->list, 0, REMEMBERED_LOSSES / 2);
    }
    int64_t latest_ns = losses->list.count ? losses->list.items[losses->list.count - 1].latest_end_ns : TIME_NONE;
    *ARRAY_PUSH(losses->list) = (struct known_loss){*loss, max_ns(latest_ns, loss->end_ns)};
}

void known_losses_add(struct known_losses *losses, struct loss *found, size_t count)
{
    if (count)
        qsort(found, count, sizeof *found, by_end);
    for (size_t i = 0; i < count; i++)
        remember(found[i].reason == REASON_OWN_DROP ? &losses->own : &losses->others, &found[i]);
}

void known_losses_free(struct known_losses *losses)
{
    free(losses->own.list.items);
    free(losses->others.list.items);
}

/* `indexes` has the new index of each stream that was saved, or MAX_STREAMS if it has gone. Returns whether it has not.
 */
static bool carry_loss(struct loss *loss, const uint16_t *indexes, size_t stream_count, struct snapshot *snapshot)
{
    snapshot_time(snapshot, &loss->begin_ns);
    snapshot_time(snapshot, &loss->end_ns);
    SNAPSHOT(snapshot, loss->processes);
    SNAPSHOT(snapshot, loss->stream);
    loss->reason = snapshot_bounded(snapshot, loss->reason, REASONS - 1);
    if (loss->stream != EVERY_STREAM)
        loss->stream = loss->stream < stream_count ? indexes[loss->stream] : MAX_STREAMS;
    return loss->stream != MAX_STREAMS;
}

static void carry_list(struct loss_list *losses, const uint16_t *indexes, size_t stream_count,
                       struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, losses->forgotten_end_ns);
    const size_t count = snapshot_count(snapshot, losses->list.count, REMEMBERED_LOSSES);
    for (size_t i = 0; i < count; i++) {
        struct loss loss = snapshot->is_loading ? (struct loss){0} : losses->list.items[i].loss;
        if (carry_loss(&loss, indexes, stream_count, snapshot) && snapshot->is_loading)
            remember(losses, &loss);
    }
}

void known_losses_carry(struct known_losses *losses, struct findings *pending, const struct stream_list *streams,
                        struct snapshot *snapshot)
{
    uint16_t indexes[MAX_STREAMS];
    const size_t count = snapshot_bounded(snapshot, streams->count, MAX_STREAMS);
    for (size_t i = 0; i < count; i++) {
        char name[NAME_BYTES] = "";
        if (!snapshot->is_loading)
            strncpy(name, streams->items[i].name, sizeof name - 1);
        snapshot_text(snapshot, name, sizeof name);
        indexes[i] = MAX_STREAMS;
        for (size_t now = 0; now < streams->count; now++)
            indexes[i] = strcmp(streams->items[now].name, name) == 0 ? now : indexes[i];
    }
    carry_list(&losses->own, indexes, count, snapshot);
    carry_list(&losses->others, indexes, count, snapshot);
    SNAPSHOT_LENGTH(snapshot, pending->losses, SIZE_MAX);
    for (size_t i = 0; i < pending->losses.count; i++)
        carry_loss(&pending->losses.items[i], indexes, count, snapshot);
}

struct due {
    int64_t begin_ns, end_ns;
    uint64_t processes;
    const struct stream_set *streams;
    enum journey_reason ignored;
};

/* A loss that overlaps beats one that is only near. */
static enum journey_reason find_loss(const struct loss_list *losses, const struct due *due, bool *doubtful)
{
    /* The newest are examined too, since one loss on a clock that runs ahead makes candidates of all that follow it. */
    enum { OLDEST_EXAMINED = 4096, NEWEST_EXAMINED = 512 };
    const struct known_loss *list = losses->list.items;
    size_t low = 0;
    for (size_t high = losses->list.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (list[middle].latest_end_ns < due->begin_ns - TAP_DISORDER_NS)
            low = middle + 1;
        else
            high = middle;
    }
    enum journey_reason reason = REASON_NONE;
    int64_t nearest_ns = TAP_DISORDER_NS;
    *doubtful |= losses->forgotten_end_ns && due->begin_ns - TAP_DISORDER_NS <= losses->forgotten_end_ns;
    for (size_t i = low; i < losses->list.count; i++) {
        if (i == low + OLDEST_EXAMINED && i + NEWEST_EXAMINED < losses->list.count) {
            i = losses->list.count - NEWEST_EXAMINED;
            *doubtful = true;
        }
        const struct loss *loss = &list[i].loss;
        if ((loss->stream != EVERY_STREAM && !stream_set_has(due->streams, loss->stream)) ||
            !(loss->processes & due->processes) || loss->reason == due->ignored)
            continue;
        int64_t distance_ns = max_ns(0, max_ns(loss->begin_ns - due->end_ns, due->begin_ns - loss->end_ns));
        if (!distance_ns)
            return loss->reason;
        if (distance_ns < nearest_ns && loss->reason == REASON_TAP_DATAGRAM_LOST) {
            reason = loss->reason;
            nearest_ns = distance_ns;
        }
    }
    return reason;
}

/* Between its neighbours; or, at the end, no later than the slowest that this hop has been. */
static struct due due_time(const struct path_settings *path, const struct path_habits *habits, const int64_t *times_ns,
                           size_t step)
{
    size_t before = step - 1, after = step + 1;
    while (times_ns[before] == TIME_NONE)
        before--;
    while (after < path->step_count && times_ns[after] == TIME_NONE)
        after++;
    int64_t end_ns = times_ns[0] + path->timeout_ns;
    if (after < path->step_count)
        end_ns = times_ns[after];
    else if (habits->slowest_ns[before] != TIME_NONE)
        end_ns = min_ns(end_ns, times_ns[before] + 2 * max_ns(habits->slowest_ns[before], 0));
    return (struct due){min_ns(times_ns[before], end_ns), max_ns(times_ns[before], end_ns),
                        habits->processes[step] ? habits->processes[step] : UINT64_MAX,
                        &path->steps[step].match.streams};
}

/* What is missing from all of a feed's lines was not there for anyone to act on. Every other loss is only in our view.
 */
enum journey_reason known_losses_doubt_link(const struct known_losses *losses, const struct path_settings *path,
                                            const struct path_habits *habits, const int64_t *times_ns, size_t step)
{
    const size_t giver = path_giver_of(path, step);
    enum journey_reason reason = REASON_NONE;
    for (size_t earlier = 0; earlier <= giver; earlier++) {
        if (earlier && !step_becomes(&path->steps[earlier]))
            continue;
        const struct due due = {min_ns(times_ns[earlier], times_ns[giver]), times_ns[step],
                                habits->processes[earlier] ?: UINT64_MAX, &path->steps[earlier].match.streams,
                                REASON_FEED_GAP};
        bool may_be_own = false;
        if (find_loss(&losses->own, &due, &may_be_own) || may_be_own)
            return REASON_OWN_DROP;
        reason = reason ?: find_loss(&losses->others, &due, &(bool){false});
    }
    return reason;
}

enum journey_reason known_losses_explain(const struct known_losses *losses, const struct path_settings *path,
                                         const struct path_habits *habits, const int64_t *times_ns, bool *doubtful)
{
    size_t last_seen = path->step_count - 1;
    while (times_ns[last_seen] == TIME_NONE)
        last_seen--;
    /* A lost journey is explained by the step that it did not reach, a partial one by any that it lacks. */
    size_t first = last_seen + 1 < path->step_count ? last_seen + 1 : 1;
    enum journey_reason reason = REASON_NONE;
    for (size_t step = first; step <= last_seen + 1 && step < path->step_count; step++) {
        if (times_ns[step] != TIME_NONE)
            continue;
        struct due due = due_time(path, habits, times_ns, step);
        reason = reason ?: find_loss(&losses->others, &due, doubtful);
        due.end_ns = step > last_seen ? max_ns(due.end_ns, times_ns[0] + path->timeout_ns) : due.end_ns;
        bool may_be_own = false;
        if (find_loss(&losses->own, &due, &may_be_own) || may_be_own)
            return REASON_OWN_DROP;
    }
    return reason;
}
