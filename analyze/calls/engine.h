/* The call-tree engine: any reader's events in, a profile out. */
#pragma once

#include "analyze/calls/stack.h"

struct call_engine;

/* `profile` is new, and outlives the engine. */
struct call_engine *call_engine_create(struct profile *profile, struct call_watcher watcher);
struct call_sink call_engine_sink(struct call_engine *engine);
/* Calls that are still open count as incomplete. Completes the profile and frees the engine. */
void call_engine_finish(struct call_engine *engine);
