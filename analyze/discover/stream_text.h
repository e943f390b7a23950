/* Planned streams as the text of a config. */
#pragma once

#include "analyze/discover/stream_plan.h"
#include "base/buffer.h"

/* The config's `streams`, and comments on the traffic that is left out. */
void stream_text_write(const struct stream_plan *plan, struct buffer *out);
/* A step's `stream`: all those of a protocol. */
void stream_text_write_names(const struct stream_plan *plan, const struct candidate *candidate, struct buffer *out);
