#include "tap/forwarder/removed_files.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tap/directory.h"

static bool is_own(int folder, const char *entry, mode_t type)
{
    struct stat status;
    return !fstatat(folder, entry, &status, 0) && status.st_uid == geteuid() && (status.st_mode & S_IFMT) == type;
}

/* The kernel gives a removed file as `DIRECTORY/NAME (deleted)`. Returns NULL for any other. */
static const char *removed_name(char *target, const char *directory)
{
    const size_t length = strlen(directory);
    char *remark = strrchr(target, ' ');
    if (!remark || strcmp(remark, " (deleted)") != 0)
        return NULL;
    *remark = '\0';
    return strncmp(target, directory, length) == 0 && target[length] == '/' ? target + length + 1 : NULL;
}

static void search_process(const char *pid, const char *directory, removed_file_visitor *visit, void *context)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%s/fd", pid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        ssize_t length = readlinkat(dirfd(descriptors), entry->d_name, path, sizeof path - 1);
        path[length < 0 ? 0 : length] = '\0';
        const char *name = removed_name(path, directory);
        if (name && hoptap_is_ring_name_(name) && is_own(dirfd(descriptors), entry->d_name, S_IFREG))
            visit(context, dirfd(descriptors), entry->d_name, name);
    }
    closedir(descriptors);
}

void removed_files_find(const char *directory, removed_file_visitor *visit, void *context)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9' && is_own(dirfd(processes), entry->d_name, S_IFDIR))
            search_process(entry->d_name, directory, visit, context);
    closedir(processes);
}
