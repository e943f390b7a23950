#include "web/notify/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "store/wakeup.h"

#define FILE_NAME "notifications"
#define REST_NS (50 * NS_PER_MS) /* between saves, so that a storm of changes costs few */
#define AGAIN_NS NS_PER_S
#define PATIENCE_NS NS_PER_S

struct keeper {
    char *data_dir;
    int folder;
    enum debt (*save)(void *context, struct snapshot *snapshot);
    void *context;
    pthread_t thread;
    bool is_failing;
    struct wakeup wakeup; /* guards the rest */
    uint64_t changes, saved;
    bool is_stopping;
};

/* Returns whether it has to be done again soon. */
static bool write_debts(struct keeper *keeper)
{
    struct snapshot snapshot = {0};
    struct buffer packed = {0};
    const enum debt debt = keeper->save(keeper->context, &snapshot);
    snapshot_pack(&snapshot, &packed);
    const bool failed = debt == DEBT_NONE ? unlinkat(keeper->folder, FILE_NAME, 0) && errno != ENOENT
                                          : file_replace(keeper->folder, FILE_NAME, packed.data, packed.length);
    if (failed && !keeper->is_failing)
        log_warning("cannot write %s/" FILE_NAME ", so targets would not hear of a crash: %m", keeper->data_dir);
    keeper->is_failing = failed;
    buffer_free(&packed);
    snapshot_free(&snapshot);
    return failed || debt == DEBT_FIRING;
}

static void *keep(void *context)
{
    struct keeper *keeper = context;
    int64_t again_ns = INT64_MAX;
    wakeup_lock(&keeper->wakeup);
    while (!keeper->is_stopping || keeper->saved < keeper->changes) {
        if (keeper->saved == keeper->changes && wakeup_wait_until(&keeper->wakeup, again_ns))
            continue;
        const uint64_t changes = keeper->changes;
        wakeup_unlock(&keeper->wakeup);
        again_ns = write_debts(keeper) ? clock_steady_ns() + AGAIN_NS : INT64_MAX;
        wakeup_lock(&keeper->wakeup);
        keeper->saved = changes;
        wakeup_tell_and_unlock(&keeper->wakeup);
        clock_sleep_ns(REST_NS);
        wakeup_lock(&keeper->wakeup);
    }
    wakeup_unlock(&keeper->wakeup);
    return NULL;
}

static void release(struct keeper *keeper)
{
    close(keeper->folder);
    free(keeper->data_dir);
    free(keeper);
}

struct keeper *keeper_start(const char *data_dir, enum debt (*save)(void *context, struct snapshot *snapshot),
                            void *context, struct error *err)
{
    const int folder = open(data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) {
        error_set(err, "cannot open %s: %m", data_dir);
        return NULL;
    }
    struct keeper *keeper = must_calloc(1, sizeof *keeper);
    *keeper = (struct keeper){must_strdup(data_dir), folder, save, context, .wakeup = WAKEUP_INIT};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int code = pthread_create(&keeper->thread, NULL, keep, keeper);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code) {
        error_set(err, "cannot start a thread: %s", strerror(code));
        release(keeper);
        return NULL;
    }
    pthread_setname_np(keeper->thread, "notify-keeper");
    return keeper;
}

void keeper_stop(struct keeper *keeper)
{
    wakeup_lock(&keeper->wakeup);
    keeper->is_stopping = true;
    wakeup_tell_and_unlock(&keeper->wakeup);
    pthread_join(keeper->thread, NULL);
    release(keeper);
}

void keeper_discard(int data_dir)
{
    unlinkat(data_dir, FILE_NAME, 0);
}

bool keeper_read(struct keeper *keeper, struct snapshot *snapshot)
{
    struct error err;
    struct buffer packed = {0};
    const int cause = file_read(keeper->folder, FILE_NAME, &packed) ? errno : 0;
    const int failed =
        cause ? error_set(&err, "%s", strerror(cause)) : snapshot_unpack(snapshot, packed.data, packed.length, &err);
    buffer_free(&packed);
    if (!failed)
        snapshot_rewind(snapshot, RESUME_RESTART);
    else if (cause != ENOENT)
        log_warning("the targets will not hear what the last run owed them: cannot read %s/" FILE_NAME ": %s",
                    keeper->data_dir, err.text);
    return !failed;
}

uint64_t keeper_note_change(struct keeper *keeper)
{
    if (!keeper)
        return 0;
    wakeup_lock(&keeper->wakeup);
    const uint64_t change = ++keeper->changes;
    wakeup_tell_and_unlock(&keeper->wakeup);
    return change;
}

void keeper_await(struct keeper *keeper, uint64_t change)
{
    if (!keeper)
        return;
    const int64_t until_ns = clock_steady_ns() + PATIENCE_NS;
    wakeup_lock(&keeper->wakeup);
    while (keeper->saved < change && wakeup_wait_until(&keeper->wakeup, until_ns))
        continue;
    wakeup_unlock(&keeper->wakeup);
}
