/* What the fuzz targets share. A target aborts if an input breaks a promise; the sanitizers see the rest. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "collector/packet.h"

#define FUZZ_TARGETS(X) \
    X(capture)          \
    X(layers)           \
    X(framings)         \
    X(fix)              \
    X(tap)              \
    X(layout)           \
    X(schema)           \
    X(config)           \
    X(csv)              \
    X(engine)           \
    X(snapshot)         \
    X(discover)         \
    X(ring)             \
    X(spool)            \
    X(evidence)         \
    X(tap_calls)        \
    X(perf_script)      \
    X(perf_data)        \
    X(binary)           \
    X(ctf)              \
    X(profile)          \
    X(history)          \
    X(rpc)              \
    X(http)             \
    X(texts)

/* When the seeds' traffic begins. */
#define START_NS (1790000000 * NS_PER_S)

enum { MAX_SHIPPED = 32 }; /* layouts */

struct input_bytes {
    const uint8_t *data;
    size_t length;
};

#define DECLARE_TARGET(name) void fuzz_##name(struct input_bytes input);
FUZZ_TARGETS(DECLARE_TARGET)

/* libFuzzer's entry points. The target is named by FUZZ_TARGET in the environment. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length);

#define REQUIRE(condition) ((condition) ? (void)0 : broken_promise(#condition, __FILE__, __LINE__))
void broken_promise(const char *condition, const char *file, int line) __attribute__((noreturn));

/* Takes up to `length` bytes off the front. */
struct input_bytes take_bytes(struct input_bytes *input, size_t length);
/* Little-endian; zeroes once the input has ended. */
uint64_t take_number(struct input_bytes *input, size_t bytes);
/* A u16 length, and that many bytes. */
struct input_bytes take_piece(struct input_bytes *input);
/* Up to a newline or a NUL, which is taken and left out. */
struct input_bytes take_line(struct input_bytes *input);
struct input_bytes take_string(struct input_bytes *input);

/* In memory of just that size, so that ASan sees any overrun. Valid until the next call. */
const uint8_t *exact_copy(struct input_bytes bytes);
/* The path of a file that holds the bytes until the next call. */
const char *as_file(struct input_bytes bytes);
void read_all(const void *data, size_t length);

/* For the traffic of the seeds of `engine`. */
const struct config *trading_config(void);
/* One short history, with the attributes `book/bid`, `book/ask` and `note`. */
struct histories *sample_histories(void);

/* A link type's byte, a step in time (an i8, and a byte for its power of two), then a piece. Starts as `{0}`. */
bool take_packet(struct input_bytes *input, struct packet *packet);
