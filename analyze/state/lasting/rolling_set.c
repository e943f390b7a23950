#include "analyze/state/lasting/rolling_set.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/state/lasting/folder.h"
#include "base/clock.h"
#include "base/log.h"

#define EVENTS_FOLDER "events" /* no provider has that name */

struct folder_names {
    ARRAY_OF(char *) paths; /* those of this run, then those of providers that the config no longer has */
};

static bool is_listed(const struct folder_names *names, const char *path)
{
    for (size_t i = 0; i < names->paths.count; i++)
        if (strcmp(names->paths.items[i], path) == 0)
            return true;
    return false;
}

static char *join(const char *folder, const char *name, int copy)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s", folder, name);
    if (copy > 1)
        buffer_printf(&path, "-%d", copy);
    return (char *)buffer_text(&path);
}

static void name_own_folders(struct folder_names *names, const char *root, const struct node *providers)
{
    *ARRAY_PUSH(names->paths) = join(root, EVENTS_FOLDER, 1);
    for (size_t i = 0; i < node_item_count(providers); i++) {
        const char *file = node_item(providers, i)->text, *slash = strrchr(file, '/');
        char *path = NULL;
        for (int copy = 1; !path || is_listed(names, path); copy++) {
            free(path);
            path = join(root, slash ? slash + 1 : file, copy);
        }
        *ARRAY_PUSH(names->paths) = path;
    }
}

/* Makes the folders. Any other failure is for those who use them to report. */
static bool has_room(const struct folder_names *names, const char *root)
{
    bool is_full = mkdir(root, 0700) && (errno == ENOSPC || errno == EDQUOT);
    for (size_t i = 0; !is_full && i < names->paths.count; i++)
        is_full = mkdir(names->paths.items[i], 0700) && (errno == ENOSPC || errno == EDQUOT);
    return !is_full;
}

static int name_other_folders(struct folder_names *names, const char *root, struct error *err)
{
    DIR *listing = mkdir(root, 0700) && errno != EEXIST ? NULL : opendir(root);
    if (!listing)
        return error_set(err, "cannot keep the state in %s: %m", root);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char *path = join(root, entry->d_name, 1);
        /* An empty one just goes. */
        if (entry->d_name[0] != '.' && !is_listed(names, path) && rmdir(path) && errno == ENOTEMPTY)
            *ARRAY_PUSH(names->paths) = path;
        else
            free(path);
    }
    closedir(listing);
    return 0;
}

/* Its attributes have no value from where it stopped. It goes once all else of that time has. */
static int show_former_provider(struct rolling_history *former, struct error *err)
{
    const int status = rolling_history_load(former, err);
    const int64_t until_ns = rolling_history_loaded_until_ns(former);
    const bool has_aged = until_ns <= former->shown_in->kept_from_ns;
    for (size_t i = 0; status == 0 && i < former->finished.count; i++) {
        const struct generation *generation = &former->finished.items[i];
        generation->history->ends_ns = until_ns;
        if (has_aged) {
            histories_retire(former->shown_in, generation->history, false);
            folder_remove(former->folder, generation->number);
        }
    }
    rolling_history_free(former);
    return status;
}

static void *save(void *context)
{
    struct rolling_set *set = context;
    while (!set->stopping) {
        for (size_t i = 0; i < set->count; i++)
            rolling_history_save(&set->all[i]);
        clock_sleep_ns(50 * NS_PER_MS);
    }
    return NULL;
}

/* A provider with no attributes to go on from, as one that failed, may have stopped long before the others. */
static void note_blind_time(struct rolling_set *set, struct histories *histories)
{
    int64_t until_ns = INT64_MAX;
    for (const struct rolling_history *rolling = set->all; rolling < set->all + set->count; rolling++)
        if (rolling->finished.count && (rolling == set->all || rolling->current.history->present_count))
            until_ns = min_ns(until_ns, rolling_history_loaded_until_ns(rolling));
    if (until_ns == INT64_MAX)
        return;
    missed_add(&histories->missed, (struct missed_span){MISSED_NOT_RUNNING, until_ns, INT64_MAX});
    for (size_t i = 0; i < set->count; i++)
        set->all[i].current.history->known_ns = min_ns(until_ns, clock_utc_ns());
}

static int open_histories(struct rolling_set *set, const struct folder_names *names, size_t own_count,
                          struct rolling_history like, struct error *err)
{
    for (size_t i = 0; i < names->paths.count; i++) {
        struct rolling_history former, *rolling = i < own_count ? &set->all[set->count++] : &former;
        *rolling = like;
        rolling->folder = must_strdup(like.lasts ? names->paths.items[i] : like.folder);
        if (i < own_count ? rolling_history_load(rolling, err) || rolling_history_open(rolling, err)
                          : show_former_provider(rolling, err))
            return -1;
    }
    note_blind_time(set, like.shown_in);
    return 0;
}

int rolling_set_open(struct rolling_set *set, struct histories *histories, const struct state_settings *settings,
                     const char *data_dir, bool lasts, struct error *err)
{
    char *root = join(data_dir, "state", 1);
    struct folder_names names = {0};
    name_own_folders(&names, root, settings->providers);
    const size_t own_count = names.paths.count;
    if (lasts && !(lasts = has_room(&names, root))) {
        log_warning("no room for folders in %s, so this run's state begins afresh and will not last", root);
        missed_add(&histories->missed, (struct missed_span){MISSED_NOT_RUNNING, 0, INT64_MAX});
    }
    int status = lasts ? name_other_folders(&names, root, err) : 0;
    const struct rolling_history like = {histories, settings->size / names.paths.count, (char *)data_dir, lasts};
    status = status ?: open_histories(set, &names, own_count, like, err);
    for (size_t i = 0; i < names.paths.count; i++)
        free(names.paths.items[i]);
    free(names.paths.items);
    free(root);
    if (status || !lasts)
        return status;
    set->running = pthread_create(&set->thread, NULL, save, set) == 0;
    return set->running ? 0 : error_set(err, "cannot start the thread that saves the state");
}

void rolling_set_stop(struct rolling_set *set)
{
    set->stopping = true;
    if (set->running)
        pthread_join(set->thread, NULL);
    set->running = false;
}

void rolling_set_free(struct rolling_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        rolling_history_free(&set->all[i]);
}
