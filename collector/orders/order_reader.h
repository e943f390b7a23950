/* Turns one stream's messages into order_messages. It belongs to its codec's thread. */
#pragma once

#include "collector/decode/stream_settings.h"

struct order_reader;

/* `index` is the stream's. */
struct order_reader *order_reader_create(const struct stream_settings *stream, size_t index, struct codec *codec,
                                         struct error *err);
/* Takes NULL. */
void order_reader_free(struct order_reader *reader);
/* Appends those that have a role. Their units need their `route` and `details`. */
void order_reader_run(struct order_reader *reader, const struct message *messages, size_t count, struct buffer *out);
