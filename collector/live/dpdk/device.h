/* What the value of a source's `dpdk` key means, and what some virtual drivers need before they are probed. */
#pragma once

#include "base/buffer.h"
#include "collector/live/settings.h"

bool device_is_pci(const char *device);
/* `driver` is a name such as net_memif. */
bool device_has_driver(const char *device, const char *driver);
/* The value of one of its `key=value` arguments, or NULL. The caller frees it. */
char *device_argument(const char *device, const char *key);

/* The longest frame that fits one buffer. */
size_t device_frame_bytes(const struct source_settings *settings);
/* The buffers that each queue needs. */
size_t device_buffer_count(const struct source_settings *settings);

/* Finds the faults that DPDK reports badly, and clears what a killed process left behind. */
int device_prepare(const struct source_settings *settings, struct error *err);
/* Appends the device with the arguments that follow from its source's other keys. */
int device_append_arguments(struct buffer *out, const struct source_settings *settings, struct error *err);
