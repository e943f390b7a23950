/* A kernel interface as a source, through libpcap. */
#pragma once

#include "collector/sources/settings.h"
#include "collector/sources/source.h"

/* `index` is the source's place in the config. Errors give only the cause. */
struct source *interface_source_open(const struct source_settings *settings, size_t index, struct error *err);
