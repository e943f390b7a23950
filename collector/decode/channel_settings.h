/* A stream's `channels`. */
#pragma once

#include "collector/decode/stream_settings.h"

/* Sets the stream's channels and its count of lines. */
int channel_settings_read(const struct node *list, struct stream_settings *stream, struct error *err);
/* Narrows a line's selector to the channels' addresses on it. */
void channel_settings_select(const struct stream_settings *stream, size_t line, struct selector *selector);
const char *channel_line_name(size_t line);
