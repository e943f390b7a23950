/* All that takes an appliance's results, live or replayed: the store, alerts, evidence and the web server. */
#pragma once

#include "analyze/state/live.h"
#include "app/forward/forwarder.h"
#include "app/runtime/config.h"
#include "app/runtime/outages.h"
#include "correlate/results/warnings.h"
#include "evidence/evidence.h"
#include "store/store.h"
#include "web/notify/notifier.h"
#include "web/rpc/zeromq.h"
#include "web/web.h"

enum { MAX_SERVICE_SINKS = 8 };

struct services {
    const struct config *config; /* the first, even after a reload */
    struct web *web;
    struct store *store;
    struct silences *silences;
    struct notifier *notifier;
    struct alerts *alerts;
    struct evidence *evidence;    /* may be NULL */
    struct forwarder *forwarder;  /* may be NULL */
    struct live_state *state;     /* may be NULL */
    struct zeromq_server *zeromq; /* may be NULL */
    struct alert_listener store_listener;
    size_t pinned_values; /* among the alerts that are firing together */
    struct value_metrics *value_metrics;
    size_t sink_count;
    struct results_sink sinks[MAX_SERVICE_SINKS];
    _Atomic int64_t time_ns; /* of the latest health */
    struct warnings warnings;
    struct outages outages;
    int64_t started_ns; /* or reloaded, on the steady clock */
};

/* The parts that a new config needs, made while the old one is in force. Starts as `{0}`. */
struct prepared_services {
    struct notifier *notifier;
    struct forwarder *forwarder;
    struct decoder *state_decoder;
    size_t sink_count;
    struct results_sink sinks[MAX_SERVICE_SINKS]; /* for the new engine */
};

/* `services` must be zeroed, and closed even after a failure. A live one has a recorder for each agent. */
int services_open(struct services *services, const struct config *config, bool replay, size_t recorder_count,
                  struct error *err);
/* Raises or clears the alerts about the appliance itself. About once a second. */
void services_check(struct services *services);

/* The steps of a reload, in order. The first two may fail, and then change nothing. */

int services_prepare(struct services *services, const struct config *next, struct prepared_services *prepared,
                     struct error *err);
/* Waits for the threads that read the config, and keeps them out until services_follow. */
int services_hold(struct services *services, struct error *err);
/* While the capture is paused. `prepared` gets the parts that are no longer wanted. */
void services_follow(struct services *services, struct prepared_services *prepared, const struct config *next,
                     const struct config_change *change);
/* In any case. It gives targets that have gone a moment to hear what was queued for them. */
void prepared_services_free(struct prepared_services *prepared);

/* After the last result, while the engine still exists. -1 if something could not be stored. */
int services_close(struct services *services, struct error *err);
