/* A kernel interface as a source, through libpcap. */
#pragma once

#include "collector/live/settings.h"
#include "collector/source.h"

/* `index` is the source's place in the config. Errors give only the cause. */
struct source *interface_source_open(const struct source_settings *settings, size_t index, struct error *err);
