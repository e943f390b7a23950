/*
 * What a reload did to the streams and paths. Whatever takes results follows it once, after the old engine's last
 * call and before the new one's first, and from then on points at nothing of the old config or engine.
 */
#pragma once

#include "base/incident.h"
#include "correlate/results/health.h"

enum { NOT_KEPT = -1 };

struct config_change {
    const struct stream_list *old_streams, *streams;
    const struct path_list *old_paths, *paths;
    int64_t lateness_ns;
    /* For each old index, the new one or NOT_KEPT. A path is kept if it has the same steps, IDs and dimensions. */
    int stream_index[MAX_STREAMS], path_index[MAX_PATHS];
    /* The totals from which the new engine counts on. Valid only while the change is being followed. */
    const struct health *health;
};

/* Sets the indexes from the four lists, by name. */
void config_change_match(struct config_change *change);
/* Gives an incident the new indexes of its stream and line. False if either has gone. */
bool config_change_move_incident(const struct config_change *change, struct incident *incident);
