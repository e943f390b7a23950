/* The thread that serves one target, in order and with retries, so that a slow target delays no other. */
#pragma once

#include "web/notify/message.h"
#include "web/notify/notifier.h"

struct courier;

/* What `context` points at must outlive it. */
struct courier *courier_start(struct message_context context, struct error *err);
/* It goes on until its queue is empty, or the steady clock reaches `deadline_ns`. */
void courier_wind_down(struct courier *courier, int64_t deadline_ns);
/* After courier_wind_down: waits for the thread. */
void courier_free(struct courier *courier);

void courier_send(struct courier *courier, const struct alert *alert);
struct notify_status courier_status(struct courier *courier);
