#include "web/web.h"

#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "web/access/access.h"
#include "web/api/api.h"
#include "web/api/fleet.h"
#include "web/history/recent.h"
#include "web/http/connections.h"
#include "web/http/daemon.h"
#include "web/server.h"

enum { MAX_PEM_BYTES = 1 << 20, SPARE_DESCRIPTORS = 512 };

struct address_text {
    char text[72];
};

static struct address_text format_address(const union socket_address *address)
{
    char host[INET6_ADDRSTRLEN] = "", port[8] = "";
    getnameinfo(&address->any, sizeof *address, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    struct address_text out;
    snprintf(out.text, sizeof out.text, address->any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return out;
}

/* Alerts link to it, so "every address" gives way to a name that others can use. */
static void set_url(struct web *web, const union socket_address *address)
{
    struct address_text bound = format_address(address);
    const char *scheme = web_has_tls(web) ? "https" : "http", *port = strrchr(bound.text, ':');
    char own_name[HOST_NAME_MAX + 1] = "localhost";
    gethostname(own_name, sizeof own_name - 1);
    const char *name = node_item_count(web->settings.hosts) ? node_item(web->settings.hosts, 0)->text : own_name;
    if (strncmp(bound.text, "0.0.0.0:", 8) != 0 && strncmp(bound.text, "[::]:", 5) != 0)
        snprintf(web->url, sizeof web->url, "%s://%s/", scheme, bound.text);
    else
        snprintf(web->url, sizeof web->url, "%s://%s%s/", scheme, name, strchr(name, ':') ? "" : port);
}

static int bind_port(struct web *web, struct error *err)
{
    union socket_address address = web->settings.listen;
    socklen_t length = sizeof address;
    web->listener = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (web->listener < 0 || setsockopt(web->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(web->listener, &address.any, length) || listen(web->listener, SOMAXCONN) ||
        getsockname(web->listener, &address.any, &length))
        return error_set(err, "cannot listen on %s: %m; choose another address with --listen",
                         format_address(&web->settings.listen).text);
    set_url(web, &address);
    return 0;
}

static int read_pem(const struct node *setting, struct buffer *pem, struct error *err)
{
    char *path = node_file_path(setting);
    FILE *file = fopen(path, "re");
    int result = 0;
    if (file)
        pem->length = fread(buffer_extend(pem, MAX_PEM_BYTES), 1, MAX_PEM_BYTES, file);
    if (!file || ferror(file))
        result = node_error(setting, err, "cannot read %s: %m", path);
    else if (!strstr(buffer_text(pem), "-----BEGIN "))
        result = node_error(setting, err, "%s is not in PEM format", path);
    if (file)
        fclose(file);
    free(path);
    return result;
}

static int open_access(struct web *web, const char *data_dir, struct error *err)
{
    const struct web_settings *settings = &web->settings;
    bool exposed = !socket_address_is_loopback(&settings->listen);
    char *path = users_file_path(settings, data_dir);
    web->access = access_open(path, exposed || settings->users_file, err);
    free(path);
    if (!web->access)
        return exposed ? error_prefix(err, "listening on %s needs a login", format_address(&settings->listen).text)
                       : -1;
    if (web_has_tls(web))
        return read_pem(settings->tls_certificate, &web->tls_certificate, err) ||
               read_pem(settings->tls_key, &web->tls_key, err);
    if (exposed)
        log_warning("passwords and tokens will cross the network in the clear; set web.tls");
    return 0;
}

/* Clients must not be able to take the descriptors that the spool and the rolling capture need. */
static int reserve_descriptors(const struct web_settings *settings, struct error *err)
{
    struct rlimit limit;
    rlim_t needed = (rlim_t)settings->max_connections + SPARE_DESCRIPTORS;
    if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= needed)
        return 0;
    limit.rlim_cur = needed;
    if (setrlimit(RLIMIT_NOFILE, &limit))
        return error_set(err, "web.max_connections needs a limit of %ju open files; lower it, or raise 'ulimit -Hn'",
                         (uintmax_t)needed);
    return 0;
}

struct web *web_create(const struct web_settings *settings, const char *data_dir, struct error *err)
{
    struct web *web = must_calloc(1, sizeof *web);
    web->settings = *settings;
    web->listener = -1;
    web->content_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    pthread_mutex_init(&web->lock, NULL);
    pthread_mutex_init(&web->event_lock, NULL);
    pthread_cond_init(&web->stopping_changed, NULL);
    web->description = openapi_describe(err);
    if (web->description && !reserve_descriptors(settings, err) && !open_access(web, data_dir, err) &&
        !bind_port(web, err))
        return web;
    web_stop(web);
    return NULL;
}

const char *web_url(const struct web *web)
{
    return web->url;
}

int web_start(struct web *web, const struct web_content *content, struct error *err)
{
    web->content = *content;
    web->started_ns = clock_utc_ns();
    web->recent = recent_create(content->streams, content->paths, web->settings.memory_bytes);
    web->connections = connections_create(web->settings.max_connections);
    if (content->hub) {
        web->fleet = fleet_create();
        web_survey_shards(web);
    }
    return daemon_start(web, err);
}

struct results_sink web_sink(struct web *web)
{
    return recent_sink(web->recent);
}

bool web_hold_requests(struct web *web, int64_t patience_ns)
{
    int64_t deadline_ns = clock_steady_ns() + patience_ns;
    struct timespec deadline = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S};
    return pthread_rwlock_clockwrlock(&web->content_lock, CLOCK_MONOTONIC, &deadline) == 0;
}

void web_let_requests_in(struct web *web)
{
    pthread_rwlock_unlock(&web->content_lock);
}

void web_follow(struct web *web, const struct config_change *change)
{
    web->content.streams = change->streams;
    web->content.paths = change->paths;
    recent_follow(web->recent, change);
}

void web_show_config_status(struct web *web, const struct config_status *status)
{
    pthread_mutex_lock(&web->lock);
    web->config_status = *status;
    pthread_mutex_unlock(&web->lock);
}

struct config_status web_config_status(struct web *web)
{
    pthread_mutex_lock(&web->lock);
    struct config_status status = web->config_status;
    pthread_mutex_unlock(&web->lock);
    return status;
}

void web_replay_ended(struct web *web)
{
    web->replay_ended = true;
}

bool web_pause(struct web *web, int64_t duration_ns)
{
    int64_t deadline_ns = clock_steady_ns() + duration_ns;
    struct timespec deadline = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S};
    pthread_mutex_lock(&web->lock);
    while (!web->stopping && !pthread_cond_clockwait(&web->stopping_changed, &web->lock, CLOCK_MONOTONIC, &deadline))
        continue;
    bool running = !web->stopping;
    pthread_mutex_unlock(&web->lock);
    return running;
}

void web_stop(struct web *web)
{
    if (!web)
        return;
    pthread_mutex_lock(&web->lock);
    web->stopping = true;
    pthread_cond_broadcast(&web->stopping_changed);
    pthread_mutex_unlock(&web->lock);
    daemon_stop(web);
    if (web->listener >= 0)
        close(web->listener);
    connections_free(web->connections);
    recent_free(web->recent);
    fleet_free(web->fleet);
    access_free(web->access);
    cJSON_Delete(web->description);
    buffer_free(&web->tls_certificate);
    buffer_free(&web->tls_key);
    buffer_free(&web->event);
    pthread_cond_destroy(&web->stopping_changed);
    pthread_mutex_destroy(&web->lock);
    pthread_mutex_destroy(&web->event_lock);
    free(web);
}
