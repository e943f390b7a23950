/* All that takes an appliance's results, live or replayed: the store, alerts, evidence and the web server. */
#pragma once

#include "analyze/state/live.h"
#include "app/forward/forwarder.h"
#include "app/runtime/config.h"
#include "correlate/results/warnings.h"
#include "evidence/evidence.h"
#include "store/store.h"
#include "web/notify/notifier.h"
#include "web/rpc/zeromq.h"
#include "web/web.h"

enum { MAX_SERVICE_SINKS = 8 };

struct services {
    const struct config *config;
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
    size_t sink_count;
    struct results_sink sinks[MAX_SERVICE_SINKS];
    _Atomic int64_t time_ns; /* of the latest health */
    struct warnings warnings;
    int64_t started_ns; /* on the steady clock */
};

/* `services` must be zeroed, and closed even after a failure. A live one has a recorder for each agent. */
int services_open(struct services *services, const struct config *config, bool replay, size_t recorder_count,
                  struct error *err);
/* Raises or clears the alerts about the appliance itself. About once a second. */
void services_check(struct services *services);
/* Takes the alert rules from the file. One that is at fault changes nothing. */
void services_reload_rules(struct services *services, const char *config_path);
/* After the last result, while the engine still exists. -1 if something could not be stored. */
int services_close(struct services *services, struct error *err);
