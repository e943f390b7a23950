/* DPDK ports as sources. Only this folder includes DPDK's headers. */
#pragma once

#include "collector/live/settings.h"
#include "collector/source.h"

/* Starts DPDK for the ports in the list; this works once in a process. */
int dpdk_start(const struct source_list *list, struct error *err);
/* Gives a source for each queue. The port closes with the last of them. Errors give only the cause. */
int dpdk_port_open(const struct source_settings *settings, size_t index, struct source **queues, struct error *err);
/* Sends a frame to an open net_ring port, which receives it again. For one port and one thread in a process. */
int dpdk_loop_send(const char *device, const void *frame, uint16_t length, struct error *err);
