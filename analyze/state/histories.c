#include "analyze/state/histories.h"

#include <fnmatch.h>
#include <math.h>

#include "analyze/state/packing.h"
#include "base/clock.h"

#define GLOB_CHARACTERS "*?[\\"

struct histories *histories_create(void)
{
    struct histories *histories = must_calloc(1, sizeof *histories);
    histories->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    histories->kept_from_ns = histories->last_gone_ns = TIME_NONE;
    histories->first_gone_ns = INT64_MAX;
    histories->run_began_ns = TIME_NONE;
    pthread_mutex_init(&histories->missed.lock, NULL);
    return histories;
}

void histories_free(struct histories *histories)
{
    if (!histories)
        return;
    for (size_t i = 0; i < histories->all.count; i++)
        history_free(histories->all.items[i].history);
    pthread_rwlock_destroy(&histories->lock);
    free(histories->all.items);
    free(histories);
}

void histories_add(struct histories *histories, struct history *history)
{
    for (size_t i = 0; i < history->notes.missed.count; i++)
        missed_add(&histories->missed, history->notes.missed.items[i]);
    pthread_rwlock_wrlock(&histories->lock);
    *ARRAY_PUSH(histories->all) = (struct numbered_history){history, histories->added++};
    pthread_rwlock_unlock(&histories->lock);
}

static size_t index_of(const struct histories *histories, const struct history *history)
{
    size_t index = 0;
    while (histories->all.items[index].history != history)
        index++;
    return index;
}

void histories_hand_over(struct histories *histories, struct history *from, struct history *finished,
                         struct history *to)
{
    const struct history_summary *old = &from->footer.summary;
    pthread_rwlock_wrlock(&histories->lock);
    histories->all.items[index_of(histories, from)].history = finished;
    *ARRAY_PUSH(histories->all) = (struct numbered_history){to, histories->added++};
    to->footer.summary.traces = old->traces;
    to->footer.summary.losses = old->losses;
    to->known_ns = from->known_ns;
    finished->footer.summary = (struct history_summary){0, old->events, old->begin_ns, old->end_ns};
    pthread_rwlock_unlock(&histories->lock);
    history_free(from);
}

void histories_retire(struct histories *histories, struct history *history, bool has_aged)
{
    pthread_rwlock_wrlock(&histories->lock);
    const size_t index = index_of(histories, history);
    ARRAY_REMOVE(histories->all, index, 1);
    if (has_aged)
        histories->kept_from_ns = max_ns(histories->kept_from_ns, history->now_ns);
    if (has_aged && history->footer.summary.events) {
        histories->first_gone_ns = min_ns(histories->first_gone_ns, history->footer.summary.begin_ns);
        histories->last_gone_ns = max_ns(histories->last_gone_ns, history->footer.summary.end_ns);
    }
    pthread_rwlock_unlock(&histories->lock);
    history_free(history);
}

void histories_note_aged(struct histories *histories, const struct history *oldest)
{
    histories->kept_from_ns = max_ns(histories->kept_from_ns, oldest->notes.from_ns);
    if (oldest->footer.summary.events) {
        histories->first_gone_ns = 0;
        histories->last_gone_ns = max_ns(histories->last_gone_ns, oldest->notes.from_ns);
    }
}

void histories_begin_reading(struct histories *histories)
{
    pthread_rwlock_rdlock(&histories->lock);
}

void histories_end_reading(struct histories *histories)
{
    pthread_rwlock_unlock(&histories->lock);
}

struct history_summary histories_summary(struct histories *histories)
{
    struct history_summary sum = {0, 0, INT64_MAX, TIME_NONE};
    for (size_t i = 0; i < histories->all.count; i++) {
        struct history_summary part = history_summary(histories->all.items[i].history);
        sum.traces += part.traces;
        sum.events += part.events;
        sum.begin_ns = part.events ? min_ns(sum.begin_ns, part.begin_ns) : sum.begin_ns;
        sum.end_ns = max_ns(sum.end_ns, part.end_ns);
        counters_add(loss_counter_set(), &sum.losses, &part.losses);
    }
    sum.begin_ns = sum.events ? max_ns(sum.begin_ns, histories->kept_from_ns) : TIME_NONE;
    return sum;
}

int64_t histories_aged_out_until(const struct histories *histories, int64_t begin_ns, int64_t end_ns)
{
    bool meets = begin_ns <= histories->last_gone_ns && end_ns >= histories->first_gone_ns;
    return meets ? histories->last_gone_ns : TIME_NONE;
}

/* One history's share of an attribute. */
struct piece {
    int64_t first_ns;
    struct numbered_history of;
};

struct piece_visitor {
    struct series_visitor own, *inner;
    int64_t until_ns;
    bool enough;
};

static bool visit_piece_entry(struct series_visitor *visitor, const struct series_entry *entry)
{
    struct piece_visitor *piece = (struct piece_visitor *)visitor;
    if (entry->time_ns >= piece->until_ns)
        return false;
    piece->enough = !piece->inner->entry(piece->inner, entry);
    return !piece->enough;
}

static bool visit_piece_node(struct series_visitor *visitor, const struct node_link *node, int64_t next_ns)
{
    struct piece_visitor *piece = (struct piece_visitor *)visitor;
    return piece->inner->node && next_ns < piece->until_ns && piece->inner->node(piece->inner, node, next_ns);
}

static int by_first_change(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    if (a->first_ns != b->first_ns)
        return a->first_ns < b->first_ns ? -1 : 1;
    return a->of.number < b->of.number ? -1 : 1;
}

static int walk_piece(struct history *history, const char *attribute, int64_t from_ns, struct piece_visitor *piece,
                      struct error *err)
{
    const int64_t ends_ns = history->ends_ns ?: INT64_MAX;
    const int status =
        ends_ns > min_ns(from_ns, TIME_LIMIT) ? history_walk(history, attribute, from_ns, &piece->own, err) : 0;
    if (status == 0 && !piece->enough)
        visit_piece_entry(&piece->own, &(struct series_entry){ends_ns, (const uint8_t *)"", 0});
    return status;
}

int histories_walk(struct histories *histories, const char *attribute, int64_t from_ns, struct series_visitor *visitor,
                   struct error *err)
{
    size_t count = histories->all.count;
    if (count == 1 && !histories->all.items->history->ends_ns)
        return history_walk(histories->all.items->history, attribute, from_ns, visitor, err);
    struct piece *pieces = must_calloc(count + 1, sizeof *pieces);
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++) {
        pieces[i].of = histories->all.items[i];
        status = history_first_change(pieces[i].of.history, attribute, &pieces[i].first_ns, err);
    }
    qsort(pieces, count, sizeof *pieces, by_first_change);
    pieces[count].first_ns = INT64_MAX;
    struct piece_visitor piece = {{visit_piece_entry, visit_piece_node}, visitor};
    for (size_t i = 0; status == 0 && !piece.enough && pieces[i].first_ns != INT64_MAX; i++) {
        piece.until_ns = pieces[i + 1].first_ns;
        if (piece.until_ns > min_ns(from_ns, TIME_LIMIT))
            status = walk_piece(pieces[i].of.history, attribute, from_ns, &piece, err);
    }
    free(pieces);
    return status;
}

struct value_finder {
    struct series_visitor visitor;
    int64_t time_ns;
    struct buffer *packed;
};

static bool take_value(struct series_visitor *visitor, const struct series_entry *entry)
{
    struct value_finder *finder = (struct value_finder *)visitor;
    if (entry->time_ns <= finder->time_ns)
        buffer_append(finder->packed, entry->bytes, entry->length);
    return false;
}

int histories_value_at(struct histories *histories, const char *attribute, int64_t time_ns, struct buffer *room,
                       struct hopstitch_value *value, struct error *err)
{
    struct value_finder finder = {{take_value}, time_ns, room};
    room->length = 0;
    if (histories_walk(histories, attribute, time_ns, &finder.visitor, err))
        return -1;
    return unpack_value(room->data, room->length, value) ? 0 : error_set(err, "the value of %s is damaged", attribute);
}

struct peak_finder {
    struct series_visitor visitor;
    int64_t begin_ns, end_ns;
    double peak;
};

static bool raise_peak(struct series_visitor *visitor, const struct series_entry *entry)
{
    struct peak_finder *finder = (struct peak_finder *)visitor;
    struct hopstitch_value value;
    if (entry->time_ns < finder->end_ns && unpack_value(entry->bytes, entry->length, &value))
        finder->peak = fmax(finder->peak, value_as_real(&value));
    return entry->time_ns < finder->end_ns;
}

static bool raise_peak_by_node(struct series_visitor *visitor, const struct node_link *node, int64_t next_ns)
{
    struct peak_finder *finder = (struct peak_finder *)visitor;
    bool inside = node->first_ns > finder->begin_ns && next_ns < finder->end_ns;
    finder->peak = inside ? fmax(finder->peak, node->high) : finder->peak;
    return inside;
}

double histories_peak(struct histories *histories, const char *attribute, int64_t begin_ns, int64_t end_ns)
{
    struct peak_finder finder = {{raise_peak, raise_peak_by_node}, begin_ns, end_ns, -INFINITY};
    struct error ignored;
    histories_walk(histories, attribute, begin_ns, &finder.visitor, &ignored);
    return finder.peak;
}

int64_t histories_known_ns(struct histories *histories)
{
    int64_t known_ns = INT64_MAX;
    for (size_t i = 0; i < histories->all.count; i++)
        known_ns = min_ns(known_ns, histories->all.items[i].history->known_ns);
    return known_ns;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void tidy(struct name_list *list)
{
    char **names = list->names.items;
    size_t kept = 0;
    if (list->names.count)
        qsort(names, list->names.count, sizeof *names, by_text);
    for (size_t i = 0; i < list->names.count; i++) {
        bool repeated = kept && strcmp(names[kept - 1], names[i]) == 0;
        list->cut |= !repeated && kept == list->limit;
        if (repeated || kept == list->limit)
            free(names[i]);
        else
            names[kept++] = names[i];
    }
    list->names.count = kept;
}

struct listing {
    struct name_list *list;
    const char *after, *glob;
};

static bool take_name(void *context, const char *name)
{
    const struct listing *listing = context;
    struct name_list *list = listing->list;
    if (list->cut && strcmp(name, list->names.items[list->limit - 1]) > 0)
        return false;
    /* A name such as `queue[0]` also matches itself. */
    if (listing->glob ? strcmp(listing->glob, name) == 0 || fnmatch(listing->glob, name, 0) == 0
                      : strcmp(name, listing->after) > 0)
        *ARRAY_PUSH(list->names) = must_strdup(name);
    if (list->names.count > 2 * list->limit)
        tidy(list);
    return true;
}

static int list_all(struct histories *histories, const char *prefix, struct listing listing, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < histories->all.count && status == 0; i++)
        status = history_list(histories->all.items[i].history, prefix, listing.after, take_name, &listing, err);
    tidy(listing.list);
    return status;
}

int histories_list(struct histories *histories, const char *prefix, const char *after, struct name_list *list,
                   struct error *err)
{
    return list_all(histories, prefix, (struct listing){list, after}, err);
}

bool attribute_is_glob(const char *pattern)
{
    return strpbrk(pattern, GLOB_CHARACTERS) != NULL;
}

int histories_match(struct histories *histories, const char *pattern, struct name_list *list, struct error *err)
{
    if (!attribute_is_glob(pattern)) {
        *ARRAY_PUSH(list->names) = must_strdup(pattern);
        tidy(list);
        return 0;
    }
    char *prefix = must_strdup(pattern);
    prefix[strcspn(prefix, GLOB_CHARACTERS)] = '\0';
    int status = list_all(histories, prefix, (struct listing){list, "", pattern}, err);
    free(prefix);
    return status;
}

void name_list_free(struct name_list *list)
{
    for (size_t i = 0; i < list->names.count; i++)
        free(list->names.items[i]);
    free(list->names.items);
}
