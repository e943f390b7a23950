#include "app/import/scratch_import.h"

#include <ftw.h>
#include <pthread.h>

#include "app/import/import_once.h"
#include "base/log.h"
#include "base/stopping.h"
#include "store/server/server.h"

enum { OPEN_FOLDERS = 16 };

int scratch_import_begin(struct scratch_import *scratch, struct config *config, const char *const *paths, size_t count,
                         struct error *err)
{
    const char *parent = getenv("TMPDIR") ?: "/tmp";
    struct buffer name = {0};
    buffer_printf(&name, "%s/hopstitch-XXXXXX", parent);
    scratch->folder = must_strdup(buffer_text(&name));
    buffer_free(&name);
    sigset_t stopping;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stopping, &scratch->old_mask);
    if (!mkdtemp(scratch->folder)) {
        scratch->folder[0] = '\0';
        return error_set(err, "cannot make a folder in %s: %m; set TMPDIR", parent);
    }
    for (size_t i = 0; i < config->paths.count; i++)
        config->paths.items[i].keep = KEEP_NONE;
    struct import_request request = {.config = config, .paths = paths, .path_count = count, .is_quiet = true};
    if (store_settings_override(&config->store, NULL, scratch->folder, err) ||
        !(scratch->server = server_open(&config->store, SERVER_CREATED, err)) || import_once(&request, err))
        return -1;
    return stop_is_pending() ? error_set(err, "stopped") : 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void scratch_import_end(struct scratch_import *scratch)
{
    if (!scratch->folder)
        return;
    server_close(scratch->server);
    if (scratch->folder[0] && nftw(scratch->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS))
        log_warning("cannot delete %s: %m", scratch->folder);
    free(scratch->folder);
    pthread_sigmask(SIG_SETMASK, &scratch->old_mask, NULL);
}
