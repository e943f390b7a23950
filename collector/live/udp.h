/* A UDP socket as a source. Each datagram gets back the Ethernet, IP and UDP headers that the kernel took off. */
#pragma once

#include "collector/live/settings.h"
#include "collector/source.h"

/* `index` is the source's place in the config. Errors give only the cause. */
struct source *udp_source_open(const struct source_settings *settings, size_t index, struct error *err);
