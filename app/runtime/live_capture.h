/* The live appliance's sources, engine and threads. */
#pragma once

#include "analyze/state/live.h"
#include "app/runtime/config.h"
#include "evidence/evidence.h"

struct live_capture;

/* Queues with the same core share an agent, and so do all that have none. Each agent needs a recorder. */
size_t live_capture_agent_count(const struct config *config);
void live_capture_warn_of_unused_cores(const struct config *config);
/*
 * Opens the sources and starts capturing, from where the snapshot left off; or afresh, if that turns out to have
 * `failed`. `evidence` and `state` may be NULL.
 */
struct live_capture *live_capture_start(const struct config *config, const struct results_sink *sinks,
                                        size_t sink_count, struct evidence *evidence, struct live_state *state,
                                        struct snapshot *snapshot, struct error *err);
struct engine *live_capture_engine(const struct live_capture *capture);
/* True once each of its threads has come round again since the last time that this was true. */
bool live_capture_is_turning(struct live_capture *capture);

/* The steps of a reload, in order. */

/* An engine for the same sources and cores. Until it is given to live_capture_pause, it is the caller's. */
struct engine *live_capture_create_engine(const struct live_capture *capture, const struct config *config,
                                          const struct results_sink *sinks, size_t sink_count, struct error *err);
/*
 * Returns once the sinks have had the running engine's last call, and `next` has its state. Packets are still received,
 * and wait. The caller frees the engine that is returned.
 */
struct engine *live_capture_pause(struct live_capture *capture, struct engine *next,
                                  const struct path_list *next_paths);
void live_capture_resume(struct live_capture *capture);

/* Takes what the sources still hold, and pauses for a restart. The sinks have then had their last call. Takes NULL. */
void live_capture_stop(struct live_capture *capture);
/* After live_capture_stop. The tables that the sinks were shown last until here. Takes NULL. */
void live_capture_free(struct live_capture *capture);
