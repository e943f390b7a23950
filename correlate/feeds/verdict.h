/* Whether messages are copies. This is decided once, in a decode agent, for all that takes messages. */
#pragma once

#include "base/array.h"

enum copy_kind {
    COPY_NONE,
    COPY_LATER,
    COPY_EARLIER, /* it was read after its original, but is stamped earlier, so its time is the one that counts */
};

/* For the messages of a datagram or frame up to `end`, from the end of the verdict before. */
struct copy_verdict {
    uint64_t end;
    enum copy_kind kind;
    /* For a copy: the time that its messages have had so far, and where they came with it. */
    uint8_t original_line;
    int64_t original_ns;
    struct channel *original_channel;
};

typedef ARRAY_OF(struct copy_verdict) verdict_list;
