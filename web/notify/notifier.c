#include "web/notify/notifier.h"

#include <pthread.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory.h"
#include "web/notify/courier.h"

#define WIND_DOWN_NS (2 * NS_PER_S)

struct notifier {
    char appliance[256];
    char *dashboard;
    struct keeper *keeper; /* may be NULL */
    pthread_mutex_t lock;  /* keeps the keeper from the rest while it changes */
    size_t count;
    struct courier *couriers[MAX_NOTIFY_TARGETS];
};

/* The couriers borrow the texts of `owner`. Frees `notifier` if it fails. */
static struct notifier *start_couriers(struct notifier *notifier, const struct notifier *owner,
                                       const struct notify_settings *settings, struct error *err)
{
    for (; notifier->count < settings->count; notifier->count++) {
        struct message_context context = {&settings->items[notifier->count], owner->appliance, owner->dashboard};
        notifier->couriers[notifier->count] = courier_start(context, owner->keeper, err);
        if (!notifier->couriers[notifier->count]) {
            notifier_stop(notifier);
            return NULL;
        }
    }
    return notifier;
}

/* What is owed is kept under the target's address, hashed since it can hold a secret, and under its name. */
struct target_mark {
    uint64_t address;
    enum notify_kind kind;
    char name[NAME_BYTES]; /* empty unless the config gives one */
};

static struct target_mark mark_of(const struct notify_target *target)
{
    struct target_mark mark = {XXH3_64bits(target->address, strlen(target->address)), target->kind};
    if (target->is_named)
        memcpy(mark.name, target->name, NAME_BYTES);
    return mark;
}

static void mark_snapshot(struct target_mark *mark, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, mark->address);
    mark->kind = snapshot_bounded(snapshot, mark->kind, NOTIFY_KINDS - 1);
    snapshot_text(snapshot, mark->name, sizeof mark->name);
}

enum { SAME_NAME = 1, SAME_ADDRESS = 2 };

static int likeness(struct target_mark a, struct target_mark b)
{
    if (a.kind != b.kind)
        return 0;
    return (a.address == b.address ? SAME_ADDRESS : 0) | (a.name[0] && strcmp(a.name, b.name) == 0 ? SAME_NAME : 0);
}

static enum debt save_debts(void *context, struct snapshot *snapshot)
{
    struct notifier *notifier = context;
    enum debt most = DEBT_NONE;
    pthread_mutex_lock(&notifier->lock);
    for (size_t i = 0; i < notifier->count; i++) {
        struct snapshot_section around;
        struct target_mark mark = mark_of(courier_target(notifier->couriers[i]));
        snapshot_begin(snapshot, &around, "target %zu", i);
        mark_snapshot(&mark, snapshot);
        snapshot_number(snapshot, clock_utc_ns());
        const enum debt debt = courier_save(notifier->couriers[i], snapshot);
        most = debt > most ? debt : most;
        snapshot_end(snapshot, &around);
    }
    pthread_mutex_unlock(&notifier->lock);
    return most;
}

/* Each saved target goes to the one that is most like it, as at a reload. */
static void load_debts(struct notifier *notifier, struct snapshot *snapshot)
{
    bool is_loaded[MAX_NOTIFY_TARGETS] = {0}, has_heir[MAX_NOTIFY_TARGETS] = {0};
    for (int wanted = SAME_NAME | SAME_ADDRESS; wanted; wanted--) {
        struct snapshot_section around;
        for (size_t old = 0; old < MAX_NOTIFY_TARGETS && snapshot_begin(snapshot, &around, "target %zu", old); old++) {
            struct target_mark mark = {0};
            mark_snapshot(&mark, snapshot);
            const int64_t stopped_ns = snapshot_number(snapshot, 0);
            for (size_t i = 0; i < notifier->count && !has_heir[old]; i++) {
                if (is_loaded[i] || likeness(mark, mark_of(courier_target(notifier->couriers[i]))) != wanted)
                    continue;
                is_loaded[i] = has_heir[old] = true;
                courier_load(notifier->couriers[i], snapshot, stopped_ns);
            }
            snapshot_end(snapshot, &around);
        }
    }
}

struct notifier *notifier_start(const struct notify_settings *settings, const char *appliance, const char *dashboard,
                                const char *data_dir, struct error *err)
{
    struct notifier *notifier = must_calloc(1, sizeof *notifier);
    alert_copy_text(notifier->appliance, sizeof notifier->appliance, appliance);
    notifier->dashboard = dashboard ? must_strdup(dashboard) : NULL;
    notifier->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (data_dir && !(notifier->keeper = keeper_start(data_dir, save_debts, notifier, err))) {
        notifier_stop(notifier);
        return NULL;
    }
    if (!start_couriers(notifier, notifier, settings, err))
        return NULL;
    /* A run that tells nobody changes nothing, and so leaves the file for one that does. */
    struct snapshot snapshot = {0};
    if (data_dir && notifier->count && keeper_read(notifier->keeper, &snapshot)) {
        pthread_mutex_lock(&notifier->lock);
        load_debts(notifier, &snapshot);
        pthread_mutex_unlock(&notifier->lock);
        keeper_note_change(notifier->keeper);
    }
    snapshot_free(&snapshot);
    return notifier;
}

struct notifier *notifier_prepare(const struct notifier *notifier, const struct notify_settings *settings,
                                  struct error *err)
{
    return start_couriers(must_calloc(1, sizeof *notifier), notifier, settings, err);
}

/* Takes it out of the list. */
static struct courier *take_courier(struct notifier *notifier, const struct notify_target *target, int wanted)
{
    for (size_t i = 0; i < notifier->count; i++) {
        struct courier *courier = notifier->couriers[i];
        if (likeness(mark_of(courier_target(courier)), mark_of(target)) != wanted)
            continue;
        memmove(&notifier->couriers[i], &notifier->couriers[i + 1], (--notifier->count - i) * sizeof(struct courier *));
        return courier;
    }
    return NULL;
}

void notifier_take_targets(struct notifier *notifier, struct notifier *prepared, int64_t now_ns)
{
    struct courier *staying[MAX_NOTIFY_TARGETS] = {0};
    const size_t count = prepared->count;
    pthread_mutex_lock(&notifier->lock);
    for (int wanted = SAME_NAME | SAME_ADDRESS; wanted; wanted--)
        for (size_t i = 0; i < count; i++)
            staying[i] = staying[i] ?: take_courier(notifier, courier_target(prepared->couriers[i]), wanted);
    for (size_t i = 0; i < count; i++) {
        if (staying[i])
            courier_take_settings(staying[i], prepared->couriers[i]);
        else
            staying[i] = prepared->couriers[i];
    }
    for (size_t i = 0; i < notifier->count; i++)
        courier_take_leave(notifier->couriers[i], now_ns);
    memcpy(prepared->couriers, notifier->couriers, sizeof notifier->couriers);
    prepared->count = notifier->count;
    memcpy(notifier->couriers, staying, sizeof staying);
    notifier->count = count;
    pthread_mutex_unlock(&notifier->lock);
    if (count || prepared->count)
        keeper_note_change(notifier->keeper);
}

void notifier_stop(struct notifier *notifier)
{
    if (!notifier)
        return;
    int64_t deadline_ns = clock_steady_ns() + WIND_DOWN_NS;
    for (size_t i = 0; i < notifier->count; i++)
        courier_wind_down(notifier->couriers[i], deadline_ns);
    for (size_t i = 0; i < notifier->count; i++)
        courier_await(notifier->couriers[i]);
    if (notifier->keeper)
        keeper_stop(notifier->keeper);
    for (size_t i = 0; i < notifier->count; i++)
        courier_free(notifier->couriers[i]);
    free(notifier->dashboard);
    free(notifier);
}

void notifier_send(struct notifier *notifier, const struct alert *alert)
{
    for (size_t i = 0; i < notifier->count; i++)
        courier_send(notifier->couriers[i], alert);
}

void notifier_flush(struct notifier *notifier)
{
    for (size_t i = 0; i < notifier->count; i++)
        courier_flush(notifier->couriers[i]);
}

size_t notifier_status(struct notifier *notifier, struct notify_status statuses[MAX_NOTIFY_TARGETS])
{
    for (size_t i = 0; i < notifier->count; i++)
        statuses[i] = courier_status(notifier->couriers[i]);
    return notifier->count;
}
