#include "app/runtime/restart.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "web/notify/keeper.h"

static const char file_name[] = "snapshot";

static int open_folder(const struct services *services)
{
    return open(services->config->store.data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* When they started is not known. */
static void note_loss(const struct services *services, uint64_t journeys)
{
    store_note_gap(services->store, &(struct gap){"open_journeys", NULL, TIME_NONE, clock_utc_ns(), journeys});
}

void restart_save(struct services *services, struct engine *engine)
{
    struct snapshot snapshot = {0};
    struct buffer packed = {0};
    const uint64_t open = engine_save(engine, &snapshot);
    alerts_carry(services->alerts, &snapshot);
    store_carry_orders(services->store, &snapshot);
    snapshot_pack(&snapshot, &packed);
    const int folder = open_folder(services);
    if (file_replace(folder, file_name, packed.data, packed.length) && open) {
        log_warning("%s/%s: %m; %" PRIu64 " open journeys are lost", services->config->store.data_dir, file_name, open);
        note_loss(services, open);
    }
    close(folder);
    buffer_free(&packed);
    snapshot_free(&snapshot);
}

void restart_disown(const struct services *services)
{
    const int folder = open_folder(services);
    unlinkat(folder, file_name, 0);
    keeper_discard(folder);
    close(folder);
}

static void give_up(const struct services *services, const char *cause)
{
    log_warning("%s/%s: %s; the journeys that were open at the last stop are lost", services->config->store.data_dir,
                file_name, cause);
    note_loss(services, 0);
}

void restart_read(struct services *services, struct snapshot *snapshot)
{
    struct buffer packed = {0};
    struct error err;
    const int folder = open_folder(services);
    if (file_read(folder, file_name, &packed) ? errno != ENOENT && error_set(&err, "%m")
                                              : snapshot_unpack(snapshot, packed.data, packed.length, &err))
        give_up(services, err.text);
    close(folder);
    buffer_free(&packed);
    snapshot_rewind(snapshot, RESUME_RESTART);
    store_carry_orders(services->store, snapshot);
    alerts_carry(services->alerts, snapshot);
}

void restart_finish(struct services *services, struct snapshot *snapshot, const struct engine *engine)
{
    const uint64_t abandoned = engine_abandoned_journeys(engine);
    if (snapshot->failed) {
        give_up(services, "it is damaged");
    } else if (abandoned) {
        log_warning("%" PRIu64
                    " journeys that were open at the last stop are lost, since their paths have changed or gone",
                    abandoned);
        note_loss(services, abandoned);
    }
    const int folder = open_folder(services);
    if (unlinkat(folder, file_name, 0) == 0)
        fsync(folder);
    close(folder);
    snapshot_free(snapshot);
}
