/* The thread that makes pins, and the queue of those that wait. */
#pragma once

#include "correlate/results/config_change.h"
#include "evidence/pin_files.h"
#include "evidence/rolling.h"

enum { WAITING_PINS = 512 };

struct pin_request {
    struct window window;
    struct outlier outlier; /* with no path for an alert */
    int64_t queued_ns;
};

struct pinner {
    struct pin_shelves shelves;
    struct rolling *rolling;
    _Atomic uint64_t alerts, outliers, cut, missed;
    atomic_bool draining; /* all packets are on disk */
    pthread_t thread;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    bool is_held, is_making;
    size_t first, count;
    struct pin_request requests[WAITING_PINS];
};

/* `pinner` must be zeroed. */
int pinner_start(struct pinner *pinner, struct pin_shelves shelves, struct rolling *rolling, struct error *err);
/* Makes the pins that wait, and ends the thread. */
void pinner_stop(struct pinner *pinner);
/* From any thread. `outlier` is NULL for an alert. */
void pinner_request(struct pinner *pinner, struct window window, const struct outlier *outlier);
/* Returns once no pin is being made. None is begun until pinner_release. */
void pinner_hold(struct pinner *pinner);
void pinner_release(struct pinner *pinner);
/* While it is held. */
void pinner_follow(struct pinner *pinner, const struct config_change *change);
