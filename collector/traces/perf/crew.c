#include "collector/traces/perf/crew.h"

struct worker {
    struct crew *crew;
    pthread_t thread;
    struct code code;
};

struct crew {
    const struct pt_setup *setup;
    const struct perf_history *history;
    pthread_mutex_t lock;
    pthread_cond_t submitted, finished;
    struct job *first, *last;
    bool stopping;
    size_t count;
    struct worker workers[]; /* the first is the caller */
};

/* Called with the lock, which it gives up meanwhile. False if no job was waiting. */
static bool do_job(struct worker *worker)
{
    struct crew *crew = worker->crew;
    struct job *job = crew->first;
    if (!job)
        return false;
    crew->first = job->next_waiting;
    pthread_mutex_unlock(&crew->lock);
    if (!flow_decode_quickly(&job->slice, crew->setup, crew->history, &worker->code))
        flow_decode_thoroughly(&job->slice, crew->setup, crew->history, &worker->code);
    pthread_mutex_lock(&crew->lock);
    job->done = true;
    pthread_cond_signal(&crew->finished);
    return true;
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct crew *crew = worker->crew;
    pthread_mutex_lock(&crew->lock);
    while (!crew->stopping)
        if (!do_job(worker))
            pthread_cond_wait(&crew->submitted, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

struct crew *crew_start(size_t helpers, const struct pt_setup *setup, const struct perf_history *history,
                        struct mapped_binaries *binaries)
{
    struct crew *crew = must_calloc(1, sizeof *crew + (helpers + 1) * sizeof *crew->workers);
    *crew =
        (struct crew){setup, history, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};
    for (; crew->count <= helpers; crew->count++) {
        struct worker *worker = &crew->workers[crew->count];
        worker->crew = crew;
        worker->code.binaries = binaries;
        if (crew->count && pthread_create(&worker->thread, NULL, work, worker))
            break;
    }
    return crew;
}

void crew_submit(struct crew *crew, struct job *job)
{
    job->done = false;
    job->next_waiting = NULL;
    pthread_mutex_lock(&crew->lock);
    *(crew->first ? &crew->last->next_waiting : &crew->first) = job;
    crew->last = job;
    pthread_cond_signal(&crew->submitted);
    pthread_mutex_unlock(&crew->lock);
}

void crew_await(struct crew *crew, const struct job *job)
{
    pthread_mutex_lock(&crew->lock);
    while (!job->done)
        if (!do_job(crew->workers))
            pthread_cond_wait(&crew->finished, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}

void crew_stop(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->submitted);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->count; i++) {
        if (i)
            pthread_join(crew->workers[i].thread, NULL);
        code_free(&crew->workers[i].code);
    }
    free(crew);
}
