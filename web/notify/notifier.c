#include "web/notify/notifier.h"

#include "base/memory.h"
#include "web/notify/courier.h"

#define WIND_DOWN_NS (2 * NS_PER_S)

struct notifier {
    char appliance[256];
    char *dashboard;
    size_t count;
    struct courier *couriers[MAX_NOTIFY_TARGETS];
};

struct notifier *notifier_start(const struct notify_settings *settings, const char *appliance, const char *dashboard,
                                struct error *err)
{
    struct notifier *notifier = must_calloc(1, sizeof *notifier);
    alert_copy_text(notifier->appliance, sizeof notifier->appliance, appliance);
    notifier->dashboard = dashboard ? must_strdup(dashboard) : NULL;
    for (; notifier->count < settings->count; notifier->count++) {
        const struct notify_target *target = &settings->items[notifier->count];
        struct message_context context = {target, notifier->appliance,
                                          target->dashboard ? target->dashboard : notifier->dashboard};
        notifier->couriers[notifier->count] = courier_start(context, err);
        if (!notifier->couriers[notifier->count]) {
            notifier_stop(notifier);
            return NULL;
        }
    }
    return notifier;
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
