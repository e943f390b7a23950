#include "evidence/pinner.h"

#include <errno.h>

#include "evidence/search.h"

/* With the lock held. */
static void spare_waiting_windows(struct pinner *pinner)
{
    int64_t earliest_ns = INT64_MAX;
    for (size_t i = 0; i < pinner->count; i++)
        earliest_ns =
            min_ns(earliest_ns, pinner->requests[(pinner->first + i) % WAITING_PINS].window.begin_ns - NEAR_NS);
    pinner->rolling->spared_ns = earliest_ns;
}

void pinner_request(struct pinner *pinner, struct window window, const struct outlier *outlier)
{
    if (!pinner->shelves.limit_bytes)
        return;
    pthread_mutex_lock(&pinner->lock);
    if (pinner->count < WAITING_PINS) {
        struct pin_request *request = &pinner->requests[(pinner->first + pinner->count++) % WAITING_PINS];
        *request = (struct pin_request){.window = window, .queued_ns = clock_steady_ns()};
        if (outlier)
            request->outlier = *outlier;
        spare_waiting_windows(pinner);
        pthread_cond_signal(&pinner->changed);
    } else {
        pinner->missed++;
    }
    pthread_mutex_unlock(&pinner->lock);
}

/* On a link that has gone quiet no later packet comes, hence the time limit. */
static void await_packets(struct pinner *pinner, const struct pin_request *request)
{
    const struct evidence_options *options = pinner->shelves.options;
    int64_t until_ns = request->window.end_ns + max_ns(options->lateness_ns, options->settings->pin_margin_ns);
    while (pinner->rolling->newest_ns <= until_ns && !rolling_is_held(pinner->rolling) && !pinner->draining &&
           clock_steady_ns() < request->queued_ns + NS_PER_S)
        clock_sleep_ns(2 * NS_PER_MS);
    rolling_catch_up(pinner->rolling, until_ns, true);
}

static void make_pin(struct pinner *pinner, const struct pin_request *request)
{
    await_packets(pinner, request);
    bool is_outlier = request->outlier.query.path != NULL;
    enum pin_outcome outcome =
        is_outlier ? pin_outlier(&pinner->shelves, &request->outlier) : pin_window(&pinner->shelves, request->window);
    *(is_outlier ? &pinner->outliers : &pinner->alerts) += outcome == PIN_MADE || outcome == PIN_CUT;
    pinner->cut += outcome == PIN_CUT;
    pinner->missed += outcome == PIN_MISSED;
}

static void *make_pins(void *context)
{
    struct pinner *pinner = context;
    pthread_mutex_lock(&pinner->lock);
    while (pinner->count || !pinner->draining) {
        if (!pinner->count || pinner->is_held) {
            pthread_cond_wait(&pinner->changed, &pinner->lock);
            continue;
        }
        pinner->is_making = true;
        pthread_mutex_unlock(&pinner->lock);
        make_pin(pinner, &pinner->requests[pinner->first]);
        pthread_mutex_lock(&pinner->lock);
        pinner->is_making = false;
        pthread_cond_broadcast(&pinner->changed);
        pinner->first = (pinner->first + 1) % WAITING_PINS;
        pinner->count--;
        spare_waiting_windows(pinner);
    }
    pthread_mutex_unlock(&pinner->lock);
    return NULL;
}

void pinner_hold(struct pinner *pinner)
{
    pthread_mutex_lock(&pinner->lock);
    pinner->is_held = true;
    while (pinner->is_making)
        pthread_cond_wait(&pinner->changed, &pinner->lock);
    pthread_mutex_unlock(&pinner->lock);
}

void pinner_follow(struct pinner *pinner, const struct config_change *change)
{
    pthread_mutex_lock(&pinner->lock);
    size_t kept = 0;
    for (size_t i = 0; i < pinner->count; i++) {
        struct pin_request *request = &pinner->requests[(pinner->first + i) % WAITING_PINS];
        const struct path_settings **path = &request->outlier.query.path;
        if (*path) {
            const int index = change->path_index[*path - change->old_paths->items];
            if (index == NOT_KEPT)
                continue;
            *path = &change->paths->items[index];
        }
        pinner->requests[(pinner->first + kept++) % WAITING_PINS] = *request;
    }
    pinner->missed += pinner->count - kept;
    pinner->count = kept;
    spare_waiting_windows(pinner);
    pthread_mutex_unlock(&pinner->lock);
}

void pinner_release(struct pinner *pinner)
{
    pthread_mutex_lock(&pinner->lock);
    pinner->is_held = false;
    pthread_cond_signal(&pinner->changed);
    pthread_mutex_unlock(&pinner->lock);
}

int pinner_start(struct pinner *pinner, struct pin_shelves shelves, struct rolling *rolling, struct error *err)
{
    pinner->shelves = shelves;
    pinner->rolling = rolling;
    pthread_mutex_init(&pinner->lock, NULL);
    pthread_cond_init(&pinner->changed, NULL);
    pin_shelves_trim(&shelves);
    if ((errno = pthread_create(&pinner->thread, NULL, make_pins, pinner)))
        return error_set(err, "cannot start the rolling capture: %m");
    pthread_setname_np(pinner->thread, "evidence-pins");
    return 0;
}

void pinner_stop(struct pinner *pinner)
{
    pthread_mutex_lock(&pinner->lock);
    pinner->draining = true;
    pthread_cond_signal(&pinner->changed);
    pthread_mutex_unlock(&pinner->lock);
    pthread_join(pinner->thread, NULL);
    pthread_cond_destroy(&pinner->changed);
    pthread_mutex_destroy(&pinner->lock);
}
