#include "web/notify/courier.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "web/notify/http_client.h"
#include "web/notify/outbox.h"
#include "web/notify/syslog_client.h"

#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (60 * NS_PER_S)
#define NEVER INT64_MAX

/* A target's settings, and the means to reach it. */
struct destination {
    struct notify_target target;
    struct http_client *http;
    struct syslog_address syslog;
};

struct courier {
    const char *appliance, *dashboard;
    struct keeper *keeper; /* may be NULL */
    pthread_t thread;
    _Atomic int64_t deadline_ns; /* NEVER until it winds down */

    pthread_mutex_t lock; /* the thread holds it, except while it sends or waits */
    pthread_cond_t changed;
    struct destination *destination;
    struct destination *in_use; /* by an attempt, which frees it if a reload has replaced it meanwhile */
    struct outbox outbox;
    struct notify_status status;
    const struct notice *carried;     /* one that has left the queue, or NULL */
    uint64_t latest_firing;           /* the keeper's number for the change that queued it */
    bool has_changes, has_new_firing; /* that the keeper and the thread have not heard of */
};

static void destination_free(struct destination *destination)
{
    if (!destination)
        return;
    http_client_free(destination->http);
    notify_target_free_copy(&destination->target);
    free(destination);
}

static enum outcome transmit(struct courier *courier, const struct notice *notice, struct error *err)
{
    const struct destination *to = courier->in_use;
    const struct message_context *context =
        &(struct message_context){&to->target, courier->appliance, to->target.dashboard ?: courier->dashboard};
    struct buffer message = {0};
    if (context->target->kind == NOTIFY_WEBHOOK)
        message_for_webhook(context, notice, &message);
    else if (context->target->kind == NOTIFY_ALERTMANAGER)
        message_for_alertmanager(context, notice, clock_utc_ns(), &message);
    else
        message_for_syslog(context, notice, to->syslog.is_local, clock_utc_ns(), &message);
    const char *text = buffer_text(&message);
    enum outcome outcome =
        to->http ? http_client_post(to->http, text, &courier->deadline_ns, err) : syslog_send(&to->syslog, text, err);
    buffer_free(&message);
    return outcome;
}

/* Of a run of failures, only the first is logged. */
static enum outcome attempt(struct courier *courier, const struct notice *notice)
{
    struct notify_status *status = &courier->status;
    struct error err = {""};
    bool was_failing = status->last_error.text[0];
    struct destination *to = courier->in_use = courier->destination;
    pthread_mutex_unlock(&courier->lock);
    enum outcome outcome = transmit(courier, notice, &err);
    if (outcome == OUTCOME_DELIVERED && was_failing)
        log_note("notify %s: works again", to->target.name);
    else if (outcome != OUTCOME_DELIVERED && !was_failing)
        log_warning("notify %s: %s", to->target.name, err.text);
    pthread_mutex_lock(&courier->lock);
    courier->in_use = NULL;
    if (to != courier->destination)
        destination_free(to);
    status->last_error = outcome == OUTCOME_DELIVERED ? (struct error){""} : err;
    status->counters.failed_attempts += outcome != OUTCOME_DELIVERED;
    return outcome;
}

static void await_change(struct courier *courier, int64_t until_ns)
{
    struct timespec until = {until_ns / NS_PER_S, until_ns % NS_PER_S};
    pthread_cond_timedwait(&courier->changed, &courier->lock, &until);
}

static bool has_time(const struct courier *courier)
{
    return clock_steady_ns() < courier->deadline_ns;
}

/* Winding down cuts a long pause short, for a last try. False if no time is left. */
static bool pause_for(struct courier *courier, int64_t pause_ns)
{
    int64_t begin_ns = clock_steady_ns();
    for (;;) {
        int64_t until_ns = begin_ns + (courier->deadline_ns == NEVER ? pause_ns : FIRST_PAUSE_NS);
        if (clock_steady_ns() >= until_ns)
            return has_time(courier);
        await_change(courier, until_ns);
    }
}

/* A target that hears of an alert must hear of its end, even if we crash at once. */
static void await_keeper(struct courier *courier)
{
    const uint64_t change = courier->latest_firing;
    pthread_mutex_unlock(&courier->lock);
    keeper_await(courier->keeper, change);
    pthread_mutex_lock(&courier->lock);
}

/* Frees the notice, unless it goes back into the queue. */
static void deliver(struct courier *courier, struct notice notice)
{
    const struct alert *alert = notice.alerts;
    int64_t retries = courier->destination->target.retries, pause_ns = FIRST_PAUSE_NS;
    enum outcome outcome;
    courier->carried = &notice;
    if (alert_is_firing(alert))
        await_keeper(courier);
    while ((outcome = attempt(courier, &notice)) == OUTCOME_FAILED && retries-- > 0 && pause_for(courier, pause_ns))
        pause_ns = min_ns(2 * pause_ns, LONGEST_PAUSE_NS);
    courier->carried = NULL;
    if (outcome == OUTCOME_FAILED && !has_time(courier)) {
        outbox_put_back(&courier->outbox, notice);
        return;
    }
    keeper_note_change(courier->keeper);
    courier->status.counters.delivered += outcome == OUTCOME_DELIVERED;
    courier->status.counters.abandoned += outcome != OUTCOME_DELIVERED;
    if (outcome != OUTCOME_DELIVERED) {
        const struct notify_status status = courier->status;
        pthread_mutex_unlock(&courier->lock);
        log_warning("notify %s: gave up telling that %s %s: %s", status.name, alert->name,
                    alert_is_firing(alert) ? "fired" : "resolved", status.last_error.text);
        pthread_mutex_lock(&courier->lock);
    }
    free(notice.alerts);
}

/* Only with an empty queue, so that it cannot overtake a message about the same alert. */
static void resend_firing(struct courier *courier)
{
    const size_t count = courier->outbox.firing.count;
    if (!count)
        return;
    const struct notice all = {must_calloc(count, sizeof(struct alert)), count};
    for (size_t i = 0; i < count; i++)
        all.alerts[i] = *courier->outbox.firing.items[i].latest;
    attempt(courier, &all);
    free(all.alerts);
}

static void *serve(void *argument)
{
    struct courier *courier = argument;
    int64_t resent_ns = clock_steady_ns();
    pthread_mutex_lock(&courier->lock);
    while (has_time(courier)) {
        const struct notify_target *target = &courier->destination->target;
        const int64_t resend_at_ns = target->kind == NOTIFY_ALERTMANAGER ? resent_ns + target->resend_ns : NEVER;
        struct notice notice;
        if (outbox_take(&courier->outbox, &notice)) {
            deliver(courier, notice);
        } else if (courier->deadline_ns != NEVER) {
            break;
        } else if (clock_steady_ns() >= resend_at_ns) {
            resent_ns = clock_steady_ns();
            resend_firing(courier);
        } else {
            await_change(courier, resend_at_ns);
        }
    }
    pthread_mutex_unlock(&courier->lock);
    return NULL;
}

static void release(struct courier *courier)
{
    destination_free(courier->destination);
    outbox_free(&courier->outbox);
    pthread_cond_destroy(&courier->changed);
    pthread_mutex_destroy(&courier->lock);
    free(courier);
}

static int open_destination(struct courier *courier, const struct notify_target *target, struct error *err)
{
    struct destination *to = courier->destination = must_calloc(1, sizeof *to);
    to->target = notify_target_copy(target);
    if (target->kind == NOTIFY_SYSLOG)
        return syslog_address_parse(target->address, &to->syslog) ? 0 : error_set(err, "bad address");
    to->http = http_client_create(target, target->kind == NOTIFY_ALERTMANAGER ? "/api/v2/alerts" : "", err);
    return to->http ? 0 : -1;
}

/* The thread takes no signals: not the process's, nor SIGPIPE from a TLS connection. */
static int start_thread(struct courier *courier, struct error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&courier->thread, NULL, serve, courier);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code)
        return error_set(err, "cannot start a thread: %s", strerror(code));
    pthread_setname_np(courier->thread, "notify");
    return 0;
}

struct courier *courier_start(struct message_context context, struct keeper *keeper, struct error *err)
{
    struct courier *courier = must_calloc(1, sizeof *courier);
    courier->appliance = context.appliance;
    courier->dashboard = context.dashboard;
    courier->keeper = keeper;
    courier->deadline_ns = NEVER;
    memcpy(courier->status.name, context.target->name, NAME_BYTES);
    courier->status.kind = notify_kind_name(context.target->kind);
    pthread_mutex_init(&courier->lock, NULL);
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&courier->changed, &steady);
    pthread_condattr_destroy(&steady);
    if (open_destination(courier, context.target, err) == 0 && start_thread(courier, err) == 0)
        return courier;
    error_prefix(err, "notify %s", context.target->name);
    release(courier);
    return NULL;
}

void courier_wind_down(struct courier *courier, int64_t deadline_ns)
{
    pthread_mutex_lock(&courier->lock);
    courier->deadline_ns = deadline_ns;
    pthread_cond_signal(&courier->changed);
    pthread_mutex_unlock(&courier->lock);
}

void courier_await(struct courier *courier)
{
    pthread_join(courier->thread, NULL);
}

void courier_free(struct courier *courier)
{
    if (outbox_length(&courier->outbox))
        log_warning("notify %s: stopped with %zu unsent", courier->status.name, outbox_length(&courier->outbox));
    release(courier);
}

const struct notify_target *courier_target(const struct courier *courier)
{
    return &courier->destination->target;
}

void courier_take_settings(struct courier *courier, struct courier *unused)
{
    courier_wind_down(unused, 0);
    pthread_join(unused->thread, NULL);
    pthread_mutex_lock(&courier->lock);
    struct destination *old = courier->destination, *to = courier->destination = unused->destination;
    if (strcmp(old->target.address, to->target.address) != 0)
        courier->status.counters.dropped += outbox_repeat_firing(&courier->outbox, courier->carried);
    memcpy(courier->status.name, to->target.name, NAME_BYTES);
    unused->destination = old == courier->in_use ? NULL : old;
    pthread_cond_signal(&courier->changed);
    pthread_mutex_unlock(&courier->lock);
    release(unused);
}

static void publish(struct courier *courier)
{
    if (!courier->has_changes && !courier->has_new_firing)
        return;
    const uint64_t change = keeper_note_change(courier->keeper);
    courier->latest_firing = courier->has_new_firing ? change : courier->latest_firing;
    courier->has_changes = courier->has_new_firing = false;
    pthread_cond_signal(&courier->changed);
}

void courier_send(struct courier *courier, const struct alert *alert)
{
    pthread_mutex_lock(&courier->lock);
    const size_t queued = outbox_length(&courier->outbox);
    /* A target that knows of an alert hears of its end, even if a reload has since raised its `severity`. */
    const bool is_known = outbox_knows(&courier->outbox, alert);
    if (is_known || (int)alert->severity <= courier->destination->target.severity) {
        courier->status.counters.dropped += outbox_offer(&courier->outbox, alert);
        courier->has_changes = true;
        courier->has_new_firing |= !is_known;
    }
    /* The news of a value is held, and so needs nobody woken yet, unless it has pushed earlier news out. */
    if (!alert->dimension[0] || outbox_length(&courier->outbox) != queued)
        publish(courier);
    pthread_mutex_unlock(&courier->lock);
}

void courier_flush(struct courier *courier)
{
    pthread_mutex_lock(&courier->lock);
    courier->has_new_firing |= courier->outbox.held.count > 0;
    courier->status.counters.dropped += outbox_flush(&courier->outbox);
    publish(courier);
    pthread_mutex_unlock(&courier->lock);
}

void courier_take_leave(struct courier *courier, int64_t now_ns)
{
    pthread_mutex_lock(&courier->lock);
    courier->status.counters.dropped += outbox_end_firing(&courier->outbox, CAUSE_TARGET_REMOVED, now_ns);
    pthread_cond_signal(&courier->changed);
    pthread_mutex_unlock(&courier->lock);
}

struct notify_status courier_status(struct courier *courier)
{
    pthread_mutex_lock(&courier->lock);
    struct notify_status status = courier->status;
    status.queued = outbox_length(&courier->outbox) + (courier->carried != NULL);
    pthread_mutex_unlock(&courier->lock);
    return status;
}

enum debt courier_save(struct courier *courier, struct snapshot *snapshot)
{
    pthread_mutex_lock(&courier->lock);
    outbox_save(&courier->outbox, courier->carried, snapshot);
    const enum debt debt = courier->outbox.firing.count ? DEBT_FIRING
                           : outbox_length(&courier->outbox) || courier->carried || courier->outbox.held.count
                               ? DEBT_QUEUED
                               : DEBT_NONE;
    pthread_mutex_unlock(&courier->lock);
    return debt;
}

void courier_load(struct courier *courier, struct snapshot *snapshot, int64_t stopped_ns)
{
    pthread_mutex_lock(&courier->lock);
    courier->status.counters.dropped += outbox_load(&courier->outbox, snapshot, stopped_ns);
    pthread_cond_signal(&courier->changed);
    pthread_mutex_unlock(&courier->lock);
}
