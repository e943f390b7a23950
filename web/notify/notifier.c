#include "web/notify/notifier.h"

#include <string.h>

#include "base/memory.h"
#include "web/notify/courier.h"

#define WIND_DOWN_NS (2 * NS_PER_S)

struct notifier {
    char appliance[256];
    char *dashboard;
    size_t count;
    struct courier *couriers[MAX_NOTIFY_TARGETS];
};

/* The couriers borrow the texts of `owner`. Frees `notifier` if it fails. */
static struct notifier *start_couriers(struct notifier *notifier, const struct notifier *owner,
                                       const struct notify_settings *settings, struct error *err)
{
    for (; notifier->count < settings->count; notifier->count++) {
        struct message_context context = {&settings->items[notifier->count], owner->appliance, owner->dashboard};
        notifier->couriers[notifier->count] = courier_start(context, err);
        if (!notifier->couriers[notifier->count]) {
            notifier_stop(notifier);
            return NULL;
        }
    }
    return notifier;
}

struct notifier *notifier_start(const struct notify_settings *settings, const char *appliance, const char *dashboard,
                                struct error *err)
{
    struct notifier *notifier = must_calloc(1, sizeof *notifier);
    alert_copy_text(notifier->appliance, sizeof notifier->appliance, appliance);
    notifier->dashboard = dashboard ? must_strdup(dashboard) : NULL;
    return start_couriers(notifier, notifier, settings, err);
}

struct notifier *notifier_prepare(const struct notifier *notifier, const struct notify_settings *settings,
                                  struct error *err)
{
    return start_couriers(must_calloc(1, sizeof *notifier), notifier, settings, err);
}

enum { SAME_NAME = 1, SAME_ADDRESS = 2 };

static int likeness(const struct notify_target *a, const struct notify_target *b)
{
    if (a->kind != b->kind)
        return 0;
    return (strcmp(a->address, b->address) == 0 ? SAME_ADDRESS : 0) |
           (a->is_named && b->is_named && strcmp(a->name, b->name) == 0 ? SAME_NAME : 0);
}

/* Takes it out of the list. */
static struct courier *take_courier(struct notifier *notifier, const struct notify_target *target, int wanted)
{
    for (size_t i = 0; i < notifier->count; i++) {
        struct courier *courier = notifier->couriers[i];
        if (likeness(courier_target(courier), target) != wanted)
            continue;
        memmove(&notifier->couriers[i], &notifier->couriers[i + 1], (--notifier->count - i) * sizeof(struct courier *));
        return courier;
    }
    return NULL;
}

void notifier_take_targets(struct notifier *notifier, struct notifier *prepared)
{
    struct courier *staying[MAX_NOTIFY_TARGETS] = {0};
    const size_t count = prepared->count;
    for (int wanted = SAME_NAME | SAME_ADDRESS; wanted; wanted--)
        for (size_t i = 0; i < count; i++)
            staying[i] = staying[i] ?: take_courier(notifier, courier_target(prepared->couriers[i]), wanted);
    for (size_t i = 0; i < count; i++) {
        if (staying[i])
            courier_take_settings(staying[i], prepared->couriers[i]);
        else
            staying[i] = prepared->couriers[i];
    }
    memcpy(prepared->couriers, notifier->couriers, sizeof notifier->couriers);
    prepared->count = notifier->count;
    memcpy(notifier->couriers, staying, sizeof staying);
    notifier->count = count;
}

void notifier_stop(struct notifier *notifier)
{
    if (!notifier)
        return;
    int64_t deadline_ns = clock_steady_ns() + WIND_DOWN_NS;
    for (size_t i = 0; i < notifier->count; i++)
        courier_wind_down(notifier->couriers[i], deadline_ns);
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

size_t notifier_status(struct notifier *notifier, struct notify_status statuses[MAX_NOTIFY_TARGETS])
{
    for (size_t i = 0; i < notifier->count; i++)
        statuses[i] = courier_status(notifier->couriers[i]);
    return notifier->count;
}
