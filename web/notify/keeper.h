/* The thread that keeps in a file what the targets are owed, so that the next start can tell them. Thread-safe. */
#pragma once

#include "base/snapshot.h"

enum debt {
    DEBT_NONE,
    DEBT_QUEUED,
    DEBT_FIRING, /* then it is saved again and again, since the last time is taken for the time of a crash */
};

struct keeper;

/* `save` is called by the thread, with no lock held. */
struct keeper *keeper_start(const char *data_dir, enum debt (*save)(void *context, struct snapshot *snapshot),
                            void *context, struct error *err);
/* Saves the last changes. */
void keeper_stop(struct keeper *keeper);
/* Before it starts: forgets what an earlier run owed. */
void keeper_discard(int data_dir);

/* Into a snapshot that is `{0}`, ready to load. False if nothing was kept, or, with a warning, if it cannot be read. */
bool keeper_read(struct keeper *keeper, struct snapshot *snapshot);
/* It does not wait. Returns the change's number. This and the next take NULL. */
uint64_t keeper_note_change(struct keeper *keeper);
/* Until that change is on disk, but for no more than a second: a bad disk must not keep an alert back. */
void keeper_await(struct keeper *keeper, uint64_t change);
