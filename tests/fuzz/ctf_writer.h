/* Makes a sound CTF trace of any input, and notes what must be read from it. */
#pragma once

#include "base/buffer.h"
#include "tests/fuzz/fuzz.h"

struct written_trace {
    struct buffer events; /* a line for each: its time, its type, and its fields as a JSON object */
    uint64_t event_count, discarded;
};

/*
 * The input is a row of packets, each with events of a class of its own: a byte for their name, one for their number
 * and stream, one for the events discarded, a piece for their fields' names and types, and a piece for their values.
 */
struct written_trace ctf_write(const char *folder, struct input_bytes input);
