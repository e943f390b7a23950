/* A message as the later passes of `discover` see it. */
#pragma once

#include "analyze/discover/recognise.h"
#include "collector/decode/route_fields.h"

struct sighting {
    const struct candidate *candidate; /* its protocol. A step takes all the streams of one */
    size_t stream;
    const char *type;
    int64_t time_ns;
    const struct message_route *route;
    struct codec *codec;
    const struct message *message;
};
