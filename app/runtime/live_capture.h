/* The live appliance's sources, engine and threads. */
#pragma once

#include "analyze/state/live.h"
#include "app/runtime/config.h"
#include "evidence/evidence.h"

struct live_capture;

/* Queues with the same core share an agent, and so do all that have none. Each agent needs a recorder. */
size_t live_capture_agent_count(const struct config *config);
void live_capture_warn_of_unused_cores(const struct config *config);
/* Opens the sources and starts capturing. `evidence` and `state` may be NULL. */
struct live_capture *live_capture_start(const struct config *config, const struct results_sink *sinks,
                                        size_t sink_count, struct evidence *evidence, struct live_state *state,
                                        struct error *err);
/* True once each of its threads has come round again since the last time that this was true. */
bool live_capture_is_turning(struct live_capture *capture);
/* Takes what the sources still hold, and returns once the sinks have had it all. Takes NULL. */
void live_capture_stop(struct live_capture *capture);
/* After live_capture_stop. The tables that the sinks were shown last until here. Takes NULL. */
void live_capture_free(struct live_capture *capture);
