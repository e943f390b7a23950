/* What a live appliance hands on to its next start, in the data directory's file `snapshot`. */
#pragma once

#include "app/runtime/services.h"

/* After the capture has stopped. Journeys that cannot be saved become a gap. */
void restart_save(struct services *services, struct engine *engine);
/* Before the capture starts. The snapshot, which starts as `{0}`, is left ready for the engine, and may be empty. */
void restart_read(struct services *services, struct snapshot *snapshot);
/* Once the capture has started: removes the file, so that nothing is loaded twice, and frees the snapshot. */
void restart_finish(struct services *services, struct snapshot *snapshot, const struct engine *engine);
/* For a clone, before anything is read: the open journeys and firing alerts of the last run are the original's. */
void restart_disown(const struct services *services);
