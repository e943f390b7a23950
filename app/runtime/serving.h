/* What the commands that run until they are stopped share: their signals, and what systemd is told. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum serving_turn { SERVING_GO_ON, SERVING_RELOAD, SERVING_STOP };

/* Before any thread starts, so that only serving_wait sees them. Unless the command `reloads`, SIGHUP stops it. */
void serving_hold_signals(bool reloads);

/* Prints the address, which may be NULL, and counts as started. */
void serving_begin(const char *dashboard_url);
/* Returns early at a signal. */
enum serving_turn serving_wait(int64_t duration_ns);
/* For systemd's watchdog, if it has one. */
void serving_show_life(void);
void serving_end(void);
