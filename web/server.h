/* The server's parts, for the files of web/ alone. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "web/web.h"

struct web {
    struct web_settings settings;
    struct web_content content;
    pthread_rwlock_t content_lock; /* read while an answer is made, and written by a reload */
    char url[320];
    int listener; /* -1 once the daemon owns it */
    struct buffer tls_certificate, tls_key;
    struct MHD_Daemon *daemon;
    struct connections *connections;
    struct access *access;
    struct recent *recent;
    struct fleet *fleet; /* on a hub */
    cJSON *description;
    int64_t started_ns;
    atomic_bool replay_ended;
    atomic_int event_streams;

    pthread_mutex_t event_lock; /* every stream sends the same event, which the first to need it makes */
    struct buffer event;
    int64_t event_made_ns, event_newest_ns;

    pthread_mutex_t lock;
    pthread_cond_t stopping_changed;
    bool stopping;
    struct config_status config_status;
};

static inline bool web_has_tls(const struct web *web)
{
    return web->settings.tls_key != NULL;
}

struct config_status web_config_status(struct web *web);
/* Sleeps. False, and at once, when the server is stopping. */
bool web_pause(struct web *web, int64_t duration_ns);
