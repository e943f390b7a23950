#include "tap/ringless.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

key_t hoptap_ringless_key_(const char *directory)
{
    char resolved[PATH_MAX];
    uint32_t hash = UINT32_C(2166136261) ^ geteuid(); /* FNV-1a */
    for (const char *at = realpath(directory, resolved) ? resolved : directory; *at; at++)
        hash = (hash ^ (uint8_t)*at) * UINT32_C(16777619);
    return (key_t)(hash >> 1 | 1); /* 0 is IPC_PRIVATE */
}

struct ring_file_header *hoptap_ringless_attach_(int segment)
{
    struct shmid_ds status;
    if (shmctl(segment, IPC_STAT, &status))
        return NULL;
    if (status.shm_perm.cuid != geteuid() || status.shm_segsz != RINGLESS_BYTES || status.shm_perm.mode & 077) {
        errno = EPERM;
        return NULL;
    }
    void *memory = shmat(segment, NULL, 0);
    return (intptr_t)memory == -1 ? NULL : memory;
}

bool hoptap_ringless_is_removed_(int segment)
{
    struct shmid_ds status;
    return shmctl(segment, IPC_STAT, &status) || status.shm_perm.mode & SHM_DEST;
}

bool hoptap_ringless_remove_if_last_(int segment)
{
    struct shmid_ds status;
    return !shmctl(segment, IPC_STAT, &status) && status.shm_nattch == 1 && !shmctl(segment, IPC_RMID, NULL);
}
