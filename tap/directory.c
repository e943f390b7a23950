#include "tap/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "tap/ring_file.h"

enum { LONGEST_BIRTH_S = 60 };

int hoptap_directory_path_(char path[PATH_MAX])
{
    const char *chosen = secure_getenv("HOPTAP_DIR");
    if (!chosen || !*chosen) {
        snprintf(path, PATH_MAX, "/dev/shm/hoptap-%u", geteuid());
        return 0;
    }
    /* Made absolute, since the program may change its working directory. */
    size_t length = 0;
    if (chosen[0] != '/') {
        if (!getcwd(path, PATH_MAX - 1))
            return -errno;
        length = strlen(path);
        path[length++] = '/';
    }
    return (size_t)snprintf(path + length, PATH_MAX - length, "%s", chosen) < PATH_MAX - length ? 0 : -ENAMETOOLONG;
}

int hoptap_directory_open_(const char *path)
{
    if (mkdir(path, 0700) && errno != EEXIST)
        return -errno;
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        return -errno;
    struct stat status;
    if (fstat(directory, &status) || status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH)) {
        close(directory);
        return -EPERM;
    }
    return directory;
}

bool hoptap_is_ring_name_(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix && strcmp(suffix, RING_SUFFIX) == 0 && strspn(name, "0123456789abcdef-") == (size_t)(suffix - name);
}

bool hoptap_run_ended_(int file)
{
    /* A file is locked before it is given a size, so an empty one may be about to start. */
    struct stat status;
    if (fstat(file, &status) || (status.st_size == 0 && time(NULL) - status.st_mtime < LONGEST_BIRTH_S))
        return false;
    return flock(file, LOCK_SH | LOCK_NB) == 0;
}
