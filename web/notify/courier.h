/* The thread that serves one target, in order and with retries, so that a slow target delays no other. */
#pragma once

#include "web/notify/keeper.h"
#include "web/notify/message.h"
#include "web/notify/notifier.h"

struct courier;

/* Copies the target. The context's texts must outlive it. */
struct courier *courier_start(struct message_context context, struct keeper *keeper, struct error *err);
/* It goes on until its queue is empty, or the steady clock reaches `deadline_ns`. */
void courier_wind_down(struct courier *courier, int64_t deadline_ns);
/* After courier_wind_down: waits for the thread. It may then be saved, and has to be freed. */
void courier_await(struct courier *courier);
void courier_free(struct courier *courier);

/* From the thread that reloads. */
const struct notify_target *courier_target(const struct courier *courier);
/* Goes on with its queue under the settings of `unused`, which has been sent nothing, and frees that. */
void courier_take_settings(struct courier *courier, struct courier *unused);

void courier_send(struct courier *courier, const struct alert *alert);
void courier_flush(struct courier *courier);
/* For a target that a reload has removed: it will hear no more, so all that it knows to be firing ends. */
void courier_take_leave(struct courier *courier, int64_t now_ns);
struct notify_status courier_status(struct courier *courier);

enum debt courier_save(struct courier *courier, struct snapshot *snapshot);
/* Before anything else is sent: queues what a run that ended at `stopped_ns` still owed the target. */
void courier_load(struct courier *courier, struct snapshot *snapshot, int64_t stopped_ns);
