#include "tap/library/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tap/directory.h"
#include "tap/library/identity.h"
#include "tap/ringless.h"

/* With no forwarder, threads that come and go leave full rings behind. Past this many, those are lent again. */
enum { MAX_IDLE_RINGS = 4 };

struct lent_ring {
    struct ring_control *control;
    bool in_use;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t hooks_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool hooked, exiting;
static char process_name[RING_NAME_BYTES], build_name[RING_NAME_BYTES];

static char directory_path[PATH_MAX], file_name[48];
static struct ring_file_header *header;
static uint32_t slots, ring_count;
static struct lent_ring rings[RING_MAX_RINGS];

/* Leads to the file once its name is gone: for new rings, and through /proc for a new forwarder. */
static int kept_file = -1;
static struct stat kept_status;

static struct ring_file_header *ringless; /* if there is no file */
static int ringless_segment;

/* Marks remember their point's number, so the child of a fork starts from its parent's table. */
static uint8_t inherited_table[RING_TABLE_BYTES];
static uint32_t inherited_bytes = RING_POINT_UNIT;

/* The program is free to close every descriptor, and the number may be another file's by now. */
static bool has_kept_file(void)
{
    struct stat status;
    return !fstat(kept_file, &status) && status.st_dev == kept_status.st_dev && status.st_ino == kept_status.st_ino;
}

static void return_ring(void *ring)
{
    hoptap_forget_ring_();
    pthread_mutex_lock(&lock);
    ((struct lent_ring *)ring)->in_use = false;
    pthread_mutex_unlock(&lock);
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void)
{
    hoptap_forget_ring_();
    pthread_setspecific(exit_key, NULL);
    if (header) {
        inherited_bytes = __atomic_load_n(&header->table_bytes, __ATOMIC_RELAXED);
        memcpy(inherited_table, (char *)header + RING_TABLE_AT, inherited_bytes);
        munmap(header, RING_FIRST_AT);
        header = NULL;
        if (has_kept_file())
            close(kept_file);
    }
    while (ring_count)
        munmap(rings[--ring_count].control, ring_bytes(slots));
    pthread_mutex_unlock(&lock);
}

static void install_hooks(void)
{
    hooked = !pthread_key_create(&exit_key, return_ring) &&
             !pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* While this holds, until the directory is closed, no forwarder can start. */
static bool no_forwarder(int directory)
{
    return flock(directory, LOCK_SH | LOCK_NB) == 0;
}

/* Removes what crashed programs left, when there is no forwarder to send and remove it. */
static void sweep(void)
{
    DIR *listing = opendir(directory_path);
    if (!listing)
        return;
    bool ours = no_forwarder(dirfd(listing));
    for (const struct dirent *entry; ours && (entry = readdir(listing));) {
        if (!hoptap_is_ring_name_(entry->d_name))
            continue;
        int file = openat(dirfd(listing), entry->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (file < 0)
            continue;
        if (hoptap_run_ended_(file))
            unlinkat(dirfd(listing), entry->d_name, 0);
        close(file);
    }
    closedir(listing);
}

/* Reserves the memory and touches every page, so that no mark meets a page fault or SIGBUS. Sets errno on failure. */
static void *grow_and_map(int file, uint64_t offset, size_t length)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && offset + length > limit.rlim_cur) { /* would raise SIGXFSZ */
        errno = EFBIG;
        return NULL;
    }
    do
        errno = posix_fallocate(file, offset, length);
    while (errno == EINTR);
    if (errno)
        return NULL;
    volatile char *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, offset);
    if (memory == MAP_FAILED)
        return NULL;
    for (size_t at = 0; at < length; at += 4096)
        memory[at] = 0;
    return (void *)memory;
}

static int create_file_in(int directory, const struct ring_file_header *identity)
{
    snprintf(file_name, sizeof file_name, "%u-%016" PRIx64 RING_SUFFIX, identity->pid, identity->run);
    int file = openat(directory, file_name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return -errno;
    header = flock(file, LOCK_EX) ? NULL : grow_and_map(file, 0, RING_FIRST_AT);
    int failure = -errno;
    kept_file = header && !fstat(file, &kept_status) ? fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    close(file);
    if (!header) {
        unlinkat(directory, file_name, 0);
        return failure;
    }
    *header = *identity;
    slots = identity->slots;
    memcpy((char *)header + RING_TABLE_AT, inherited_table, inherited_bytes);
    __atomic_store_n(&header->magic, RING_MAGIC, __ATOMIC_RELEASE);
    return 0;
}

static int create_file(const struct ring_file_header *identity)
{
    int directory = hoptap_directory_open_(directory_path);
    if (directory < 0)
        return directory;
    sweep();
    int failure = create_file_in(directory, identity);
    close(directory);
    return failure;
}

static void attach_ringless(const struct ring_file_header *identity, int failure)
{
    enum { TRIES = 3 }; /* a forwarder removes a segment that nobody else has attached */
    for (int try = 0; !ringless && try < TRIES; try++) {
        ringless_segment = shmget(hoptap_ringless_key_(directory_path), RINGLESS_BYTES, IPC_CREAT | 0600);
        ringless = hoptap_ringless_attach_(ringless_segment);
        if (ringless && hoptap_ringless_is_removed_(ringless_segment)) {
            shmdt(ringless);
            ringless = NULL;
        }
    }
    if (!ringless || __atomic_exchange_n(&ringless->version, RING_VERSION, __ATOMIC_RELAXED))
        return;
    /* Others may be counting already. */
    const size_t first = offsetof(struct ring_file_header, counter),
                 end = offsetof(struct ring_file_header, ring_count);
    memcpy((char *)ringless + first, (const char *)identity + first, end - first);
    ringless->ringless_checked_ticks = identity->ringless_checked_ticks;
    ringless->failure = -failure;
    __atomic_store_n(&ringless->magic, RING_MAGIC, __ATOMIC_RELEASE);
}

static int start_run(void)
{
    struct ring_file_header identity = {.table_bytes = inherited_bytes};
    int failure = hoptap_identify_(&identity, process_name, build_name);
    int bad_path = hoptap_directory_path_(directory_path);
    if (failure == -ECANCELED || bad_path)
        return failure ? failure : bad_path;
    if (!failure)
        failure = hooked ? create_file(&identity) : -EAGAIN;
    if (failure)
        attach_ringless(&identity, failure);
    return failure;
}

/* Returns a descriptor or a negative errno. */
static int open_by_name(void)
{
    int directory = hoptap_directory_open_(directory_path);
    if (directory < 0)
        return directory;
    int file = openat(directory, file_name, O_RDWR | O_NOFOLLOW | O_CLOEXEC), failure = -errno;
    close(directory);
    return file < 0 ? failure : file;
}

static int add_ring(const struct ring_owner *owner)
{
    if (ring_count == RING_MAX_RINGS)
        return -EMFILE;
    const bool is_kept = has_kept_file();
    int file = is_kept ? kept_file : open_by_name();
    if (file < 0)
        return file;
    struct ring_control *control = grow_and_map(file, ring_offset(slots, ring_count), ring_bytes(slots));
    int failure = -errno;
    if (!is_kept)
        close(file);
    if (!control)
        return failure;
    control->owner = *owner;
    rings[ring_count++] = (struct lent_ring){.control = control};
    __atomic_store_n(&header->ring_count, ring_count, __ATOMIC_RELEASE);
    return 0;
}

static uint64_t backlog(const struct lent_ring *ring)
{
    return ring->control->head - __atomic_load_n(&ring->control->tail, __ATOMIC_RELAXED);
}

static struct lent_ring *emptiest_idle_ring(size_t *idle_count)
{
    struct lent_ring *best = NULL;
    for (struct lent_ring *ring = rings; ring < rings + ring_count; ring++) {
        if (ring->in_use)
            continue;
        ++*idle_count;
        if (!best || backlog(ring) < backlog(best))
            best = ring;
    }
    return best;
}

static int lend_ring(const struct ring_owner *owner, struct ring_loan *loan)
{
    int failure = exiting ? -ESHUTDOWN : header ? 0 : start_run();
    loan->file = header ? header : ringless;
    if (failure)
        return failure;
    size_t idle_count = 0;
    struct lent_ring *ring = emptiest_idle_ring(&idle_count);
    loan->used_before = true;
    if (!ring || (backlog(ring) > slots / 4 && idle_count < MAX_IDLE_RINGS)) {
        failure = add_ring(owner);
        if (!failure) {
            ring = &rings[ring_count - 1];
            loan->used_before = false;
        }
    }
    if (!ring)
        return failure;
    ring->in_use = true;
    loan->ring = ring->control;
    pthread_setspecific(exit_key, ring);
    return 0;
}

int hoptap_borrow_ring_(const struct ring_owner *owner, struct ring_loan *loan)
{
    pthread_once(&hooks_once, install_hooks);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lock);
    int failure = lend_ring(owner, loan);
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
    return failure;
}

int hoptap_describe(const char *process, const char *build)
{
    pthread_mutex_lock(&lock);
    bool too_late = header != NULL;
    if (process && !too_late)
        snprintf(process_name, sizeof process_name, "%s", process);
    if (build && !too_late)
        snprintf(build_name, sizeof build_name, "%s", build);
    pthread_mutex_unlock(&lock);
    return too_late ? -EBUSY : 0;
}

static void remove_unless_forwarded(void)
{
    int directory = open(directory_path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0 ? errno != EMFILE && errno != ENFILE : no_forwarder(directory)) {
        if (header && directory >= 0)
            unlinkat(directory, file_name, 0);
        if (ringless)
            hoptap_ringless_remove_if_last_(ringless_segment);
    }
    if (directory >= 0)
        close(directory);
}

/* The memory stays mapped, since other threads may still be marking. */
__attribute__((destructor(101))) static void at_exit(void)
{
    if (pthread_mutex_trylock(&lock)) /* exit() may have interrupted a set-up; the next sweep will tidy */
        return;
    exiting = true;
    if (hooked)
        pthread_key_delete(exit_key);
    if (header || ringless)
        remove_unless_forwarded();
    pthread_mutex_unlock(&lock);
}
