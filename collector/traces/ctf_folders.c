#include "collector/traces/ctf_folders.h"

#include <fts.h>
#include <sys/stat.h>

#include "collector/traces/ctf.h"

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void add_once(struct ctf_folders *folders, char *folder)
{
    for (size_t i = 0; i < folders->paths.count; i++) {
        if (strcmp(folders->paths.items[i], folder) == 0) {
            free(folder);
            return;
        }
    }
    *ARRAY_PUSH(folders->paths) = folder;
}

/* How many traces there are, or -1. */
static int walk(struct ctf_folders *folders, FTS *tree, struct error *err)
{
    int found = 0;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
            return error_set(err, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
        if (entry->fts_info != FTS_F || entry->fts_level == 0 || strcmp(entry->fts_name, "metadata") != 0)
            continue;
        char *folder = must_strdup(entry->fts_path);
        folder[entry->fts_pathlen - entry->fts_namelen] = '\0';
        char *real = realpath(folder, NULL);
        free(folder);
        if (!real)
            return error_set(err, "%s: %m", entry->fts_path);
        add_once(folders, real);
        found++;
    }
    return found;
}

int ctf_folders_add(struct ctf_folders *folders, const char *path, struct error *err)
{
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!tree)
        return error_set(err, "%s: %m", path);
    int found = walk(folders, tree, err);
    fts_close(tree);
    if (found == 0)
        return error_set(err, "%s: no CTF trace: there is no file `metadata` in it or below it", path);
    return found < 0 ? -1 : 0;
}

void ctf_folders_free(struct ctf_folders *folders)
{
    for (size_t i = 0; i < folders->paths.count; i++)
        free(folders->paths.items[i]);
    free(folders->paths.items);
}

bool ctf_is_trace(const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISDIR(status.st_mode))
        return false;
    struct ctf_folders folders = {0};
    struct error ignored;
    ctf_folders_add(&folders, path, &ignored);
    bool found = folders.paths.count > 0;
    ctf_folders_free(&folders);
    return found;
}
