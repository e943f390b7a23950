/* A lock and a condition on the steady clock. */
#pragma once

#include <pthread.h>

#include "base/clock.h"

struct wakeup {
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

#define WAKEUP_INIT ((struct wakeup){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER})

static inline void wakeup_lock(struct wakeup *wakeup)
{
    pthread_mutex_lock(&wakeup->lock);
}

static inline void wakeup_unlock(struct wakeup *wakeup)
{
    pthread_mutex_unlock(&wakeup->lock);
}

static inline void wakeup_tell_and_unlock(struct wakeup *wakeup)
{
    pthread_cond_broadcast(&wakeup->changed);
    pthread_mutex_unlock(&wakeup->lock);
}

static inline void wakeup_wait(struct wakeup *wakeup)
{
    pthread_cond_wait(&wakeup->changed, &wakeup->lock);
}

/* False once the deadline has passed. */
static inline bool wakeup_wait_until(struct wakeup *wakeup, int64_t deadline_ns)
{
    struct timespec deadline = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S};
    return pthread_cond_clockwait(&wakeup->changed, &wakeup->lock, CLOCK_MONOTONIC, &deadline) == 0;
}
