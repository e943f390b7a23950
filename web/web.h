/* The HTTP server: the page, the API, server-sent events, /healthz and /metrics. */
#pragma once

#include "correlate/results/results.h"
#include "web/web_settings.h"

struct alerts;
struct config_change;
struct evidence;
struct histories;
struct notifier;
struct silences;
struct store;
struct value_metrics;

/* What is served. All of it must outlive web_stop. From `store` on, each may be NULL. */
struct web_content {
    const char *name; /* the appliance's */
    bool replay;
    bool hub;             /* `store` is a hub's: every appliance is shown, and the sink is not used */
    const char *data_dir; /* whose disk the System screen shows; may be NULL */
    const struct stream_list *streams;
    const struct path_list *paths;
    struct store *store;
    struct alerts *alerts;
    struct silences *silences;
    struct notifier *notifier;
    struct value_metrics *value_metrics;
    struct evidence *evidence;
    struct histories *histories;
    void (*show_life)(void); /* a hub's survey calls it between its queries, each of which has a time limit */
};

/* How the config in force stands to its file. */
struct config_status {
    uint64_t reloads;   /* that were applied */
    int64_t refused_ns; /* when the latest was refused, or 0 if it was not */
    struct error refusal;
    char restart_keys[256]; /* changed, and not in force until a restart; each is followed by a space */
};

struct web;

/*
 * Reads the users and the certificate, and binds the port. Call it before anything slow, so that a busy port is found
 * at once. `data_dir` is where the users file is by default, and may be NULL.
 */
struct web *web_create(const struct web_settings *settings, const char *data_dir, struct error *err);
/* Such as `http://127.0.0.1:8642/`, with the port that was really bound. */
const char *web_url(const struct web *web);
/* Starts answering, on threads that inherit the caller's cores and signal mask. */
int web_start(struct web *web, const struct web_content *content, struct error *err);
/* After web_start. */
struct results_sink web_sink(struct web *web);
/*
 * Waits until no request is being answered, and makes new ones wait until web_let_requests_in. False, with none made
 * to wait any longer, if some are still running after `patience_ns`.
 */
bool web_hold_requests(struct web *web, int64_t patience_ns);
void web_let_requests_in(struct web *web);
/* While requests are held, and between calls of the sink. */
void web_follow(struct web *web, const struct config_change *change);
void web_show_config_status(struct web *web, const struct config_status *status);
/* Says that the captures of a replay have been read to their end, and stored. */
void web_replay_ended(struct web *web);
/* For a hub, about once a second, from one thread: asks how the shards are, and for the live figures. */
void web_survey_shards(struct web *web);
/* Ends every connection and frees the server, started or not. The sink must no longer be called. */
void web_stop(struct web *web);
