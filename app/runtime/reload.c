#include "app/runtime/reload.h"

#include <string.h>

#include "base/log.h"
#include "base/units.h"

static bool is_reloadable(const char *key)
{
    static const char *const keys[] = {"streams", "hosts",  "lookups", "paths",  "lateness",
                                       "forward", "alerts", "notify",  "metrics"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

static void list_restart_keys(const struct node *running, const struct node *file, struct buffer *keys)
{
    for (const struct node *item = file->items; item < file->items + file->count; item++)
        if (!is_reloadable(item->key) && node_fingerprint(item) != node_fingerprint(node_get(running, item->key)))
            buffer_printf(keys, "%s ", item->key);
    for (const struct node *item = running->items; item < running->items + running->count; item++)
        if (!is_reloadable(item->key) && !node_get(file, item->key))
            buffer_printf(keys, "%s ", item->key);
}

/* A stream knows its source by its place in the list, and would be blind to one that is not open. */
static int check_sources(const struct config *running, const struct config *next, struct error *err)
{
    bool are_same = running->sources.count == next->sources.count;
    for (size_t i = 0; are_same && i < next->sources.count; i++)
        are_same = strcmp(running->sources.items[i].name, next->sources.items[i].name) == 0;
    if (are_same)
        return 0;
    return node_error(node_get(next->root, "sources") ?: next->root, err,
                      "adding, removing, renaming or reordering sources needs a restart");
}

static const struct config *config_in_force(const struct reloader *reloader)
{
    return reloader->latest ?: reloader->first;
}

/* Nothing in it can be refused any more. Returns for how long packets had to wait. */
static int64_t switch_over(struct reloader *reloader, struct config *next, struct engine *engine,
                           struct prepared_services *prepared)
{
    const struct config *old = config_in_force(reloader);
    struct config_change change = {&old->streams, &next->streams, &old->paths, &next->paths, next->lateness_ns};
    config_change_match(&change);
    const int64_t paused_ns = clock_steady_ns();
    struct engine *old_engine = live_capture_pause(reloader->capture, engine, &next->paths);
    change.health = engine_read_totals(engine);
    services_follow(reloader->services, prepared, next, &change);
    live_capture_resume(reloader->capture);
    const int64_t pause_ns = clock_steady_ns() - paused_ns;
    engine_free(old_engine);
    config_free(reloader->latest);
    reloader->latest = next;
    return pause_ns;
}

/* All that can fail comes first, while the old engine runs. */
static int apply(struct reloader *reloader, int64_t *pause_ns, struct error *err)
{
    if (!reloader->capture)
        return error_set(err, "a replay keeps its config, so that all its results are of one; start it again");
    struct config *next = config_load(reloader->config_path, err);
    if (!next)
        return -1;
    if (!reloader->notifies)
        notify_settings_free(&next->notify);
    struct prepared_services prepared = {0};
    struct engine *engine = NULL;
    const bool is_ready =
        !check_sources(reloader->first, next, err) && !services_prepare(reloader->services, next, &prepared, err) &&
        (engine = live_capture_create_engine(reloader->capture, next, prepared.sinks, prepared.sink_count, err)) &&
        !services_hold(reloader->services, err);
    if (is_ready)
        *pause_ns = switch_over(reloader, next, engine, &prepared);
    prepared_services_free(&prepared);
    if (is_ready)
        return 0;
    engine_free(engine);
    config_free(next);
    return -1;
}

static void describe_applied(struct reloader *reloader, int64_t pause_ns, struct reload_answer *answer)
{
    const struct config *config = reloader->latest;
    struct buffer text = {0};
    config_describe_size(config, &text);
    error_set(&answer->text, "reloaded %s: %s; packets waited %s", reloader->config_path, buffer_text(&text),
              format_duration((pause_ns / NS_PER_MS + 1) * NS_PER_MS).text);
    text.length = 0;
    list_restart_keys(reloader->first->root, config->root, &text);
    snprintf(reloader->status.restart_keys, sizeof reloader->status.restart_keys, "%s", buffer_text(&text));
    if (text.length)
        error_set(&answer->warning, "changes to these keys are not in force until a restart: %.*s",
                  (int)text.length - 1, buffer_text(&text));
    buffer_free(&text);
}

struct reload_answer reloader_reload(struct reloader *reloader)
{
    struct config_status *status = &reloader->status;
    struct reload_answer answer = {0};
    int64_t pause_ns = 0;
    answer.is_applied = !apply(reloader, &pause_ns, &status->refusal);
    status->reloads += answer.is_applied;
    status->refused_ns = answer.is_applied ? 0 : clock_utc_ns();
    if (answer.is_applied)
        describe_applied(reloader, pause_ns, &answer);
    else
        error_set(&answer.text, "the reload was refused, and nothing has changed: %s", status->refusal.text);
    web_show_config_status(reloader->services->web, status);
    (answer.is_applied ? log_note : log_warning)("%s", answer.text.text);
    if (answer.warning.text[0])
        log_warning("%s", answer.warning.text);
    return answer;
}

void reloader_listen(struct reloader *reloader)
{
    struct error err;
    /* A full disk is no reason to stay down. */
    if (reload_socket_open(&reloader->socket, reloader->first->store.data_dir, &err))
        log_warning("%s; SIGHUP reloads, but 'hopstitch reload' cannot", err.text);
}

void reloader_stop_listening(struct reloader *reloader)
{
    reload_socket_close(&reloader->socket);
}

void reloader_answer_command(struct reloader *reloader)
{
    struct reload_request request;
    const int connection = reload_socket_accept(&reloader->socket, &request);
    if (connection < 0)
        return;
    char own_path[PATH_MAX];
    struct reload_answer answer = {0};
    if (!request.config_path[0] ||
        (realpath(reloader->config_path, own_path) && strcmp(own_path, request.config_path) == 0))
        answer = reloader_reload(reloader);
    else
        error_set(&answer.text, "the appliance in %.200s runs on %.200s, not on %.200s",
                  reloader->first->store.data_dir, reloader->config_path, request.config_path);
    reload_socket_answer(connection, &answer);
}

void reloader_free(struct reloader *reloader)
{
    config_free(reloader->latest);
}
