/* A rule's subjects, found by name or by their value of its dimension. */
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "analyze/alerts/judge.h"

_Static_assert(MAX_SOURCES + 1 + MAX_STREAMS + MAX_PATHS <= MAX_WATCHES && MAX_HOSTS <= +MAX_WATCHES, "room for all");

void judge_open_watches(struct judge *judge)
{
    const struct alert_rule *rule = &judge->rule;
    judge->watches = NULL;
    judge->watch_count = 0;
    slot_table_init(&judge->watch_slots, rule_is_by_value(rule)    ? MAX_VALUES
                                         : rule_watches_path(rule) ? 1
                                                                   : MAX_WATCHES);
}

static void watch_free(struct watch *watch)
{
    window_free(&watch->window);
    free(watch->worst);
}

void judge_free_watches(struct judge *judge)
{
    for (size_t i = 0; i < judge->watch_count; i++)
        watch_free(&judge->watches[i]);
    slot_table_free(&judge->watch_slots);
    free(judge->watches);
}

static int claim_slot(struct judge *judge, uint64_t key)
{
    int slot = slot_table_reclaim(&judge->watch_slots, key, 0);
    if (slot != NO_SLOT || judge->watch_count == judge->watch_slots.capacity)
        return slot;
    if (!(judge->watch_count & (judge->watch_count - 1)))
        judge->watches = must_realloc(judge->watches, 2 * judge->watch_count ?: 1, sizeof *judge->watches);
    judge->watch_count++;
    bool reused;
    return slot_table_claim(&judge->watch_slots, key, &reused);
}

/* A value's key leaves out the path, so that a journey's bytes find it as they are. */
static uint64_t key_of(const struct judge *judge, const char *subject)
{
    const char *slash = strchr(subject, '/');
    if (!rule_is_by_value(&judge->rule))
        return XXH3_64bits(subject, strlen(subject));
    return slash ? XXH3_64bits(slash + 1, strlen(slash + 1)) : 0;
}

struct watch *judge_find_watch(struct judge *judge, const char *subject)
{
    const uint64_t key = key_of(judge, subject);
    int slot = slot_table_find(&judge->watch_slots, key);
    if (slot != NO_SLOT) {
        slot_table_keep(&judge->watch_slots, slot);
        return &judge->watches[slot];
    }
    if ((slot = claim_slot(judge, key)) == NO_SLOT) {
        judge->book->counters.unwatched++;
        judge->unwatched++;
        return NULL;
    }
    struct watch *watch = &judge->watches[slot];
    *watch = (struct watch){.above = judge->rule.above,
                            .since_ns = TIME_NONE,
                            .fired_ns = TIME_NONE,
                            .heard_ns = TIME_NONE,
                            .window.cohorts.from_second = judge->cohorts_from_second};
    memcpy(watch->subject, subject, strnlen(subject, SUBJECT_BYTES - 1));
    return watch;
}

/* Bytes that are not UTF-8 take four each. If that is too long, a hash keeps the subject apart from others. */
static void name_value(const char *path, const char *text, size_t length, char subject[SUBJECT_BYTES])
{
    enum { HASH_BYTES = sizeof "...0123456789abcdef" };
    struct buffer whole = {0};
    buffer_printf(&whole, "%s/", path);
    text_append_utf8(&whole, text, length);
    const bool fits = whole.length < SUBJECT_BYTES;
    alert_copy_text(subject, fits ? SUBJECT_BYTES : SUBJECT_BYTES - HASH_BYTES, buffer_text(&whole));
    if (!fits)
        snprintf(subject + strlen(subject), HASH_BYTES, "...%016" PRIx64, (uint64_t)XXH3_64bits(text, length));
    buffer_free(&whole);
}

struct watch *judge_find_value(struct judge *judge, const char *text, size_t length)
{
    if (!text)
        return judge_find_watch(judge, judge->rule.path);
    const int slot = slot_table_find(&judge->watch_slots, XXH3_64bits(text, length));
    if (slot != NO_SLOT)
        return &judge->watches[slot];
    char subject[SUBJECT_BYTES];
    name_value(judge->rule.path, text, length, subject);
    return judge_find_watch(judge, subject);
}

void judge_drop_unlisted_watches(struct judge *judge, int64_t now_ns)
{
    struct watch *old = judge->watches;
    const size_t count = judge->watch_count;
    slot_table_free(&judge->watch_slots);
    judge_open_watches(judge);
    for (size_t i = 0; i < count; i++) {
        if (old[i].listed) {
            *judge_find_watch(judge, old[i].subject) = old[i];
            continue;
        }
        register_resolve(judge->book, &old[i].alert, CAUSE_RULE_CHANGED, now_ns);
        watch_free(&old[i]);
    }
    free(old);
}
