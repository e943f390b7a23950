/* State histories, and queries of them. */
#include <stdio.h>

#include "analyze/state/packing.h"
#include "base/json.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/shortcuts.h"
#include "web/rpc/rpc.h"

enum { SAMPLE_EVENTS = 12, SAMPLE_CHANGES = 100, MAX_SAMPLE_BYTES = 1 << 16 };

static void add_event(struct history *history, int64_t time_ns)
{
    struct buffer packed = {0};
    pack_event(&packed, &(struct trace_event){.type = "tick"});
    pack_field(&packed, &(struct trace_field){.name = "seq", .value = {.kind = VALUE_UNSIGNED, .number = time_ns}});
    history_add_event(history, time_ns, packed.data, packed.length);
    buffer_free(&packed);
}

static void write_sample(const char *path)
{
    struct error err;
    struct history *history = history_create(path, false, &err);
    REQUIRE(history);
    for (int64_t i = 0; i < SAMPLE_CHANGES; i++) {
        static const char padding[64] = "so long that the changes need several leaves";
        struct hopstitch_value values[] = {{HOPSTITCH_INTEGER, i},
                                           {HOPSTITCH_REAL, .real = 0.5},
                                           {HOPSTITCH_TEXT, .text = padding, .length = sizeof padding - i % 2}};
        history_move_to(history, 1000 + 10 * i);
        if (i < SAMPLE_EVENTS) {
            add_event(history, 1000 + 10 * i);
            history_set(history, i % 3 ? "book/bid" : "book/ask", &values[i % 2], &err);
        }
        history_set(history, "note", &values[2], &err);
    }
    history_remove(history, "book/ask");
    REQUIRE(!history_publish(history, &(struct missed){PTHREAD_MUTEX_INITIALIZER}, &err));
    history_free(history);
}

static struct histories *open_histories(const char *path)
{
    struct error err;
    struct history *history = history_open(path, 0, &err);
    struct histories *histories = history ? histories_create() : NULL;
    if (history)
        histories_add(histories, history);
    return histories;
}

static void ask(struct histories *histories, struct input_bytes request)
{
    struct buffer response = {0};
    rpc_answer(histories, (const char *)request.data, request.length, &response);
    cJSON *parsed = cJSON_ParseWithLength((const char *)response.data, response.length);
    REQUIRE(parsed || !response.length);
    cJSON_Delete(parsed);
    buffer_free(&response);
}

struct histories *sample_histories(void)
{
    static struct histories *histories;
    if (!histories) {
        write_sample("sample");
        REQUIRE(histories = open_histories("sample"));
    }
    return histories;
}

void fuzz_rpc(struct input_bytes input)
{
    ask(sample_histories(), input);
}

#define CALL(method, parameters) "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"" method "\",\"params\":[" parameters "]}"

/* The input is changes to a sound history: each a u16 distance from its end, and a piece to write there. */
void fuzz_history(struct input_bytes input)
{
    static const char *const requests[] = {
        CALL("traces.info", ""),
        CALL("events.range", "\"0\",\"9000\""),
        CALL("state.get", "\"1500\",[\"*\"]"),
        CALL("state.intervals", "\"0\",\"9000\",[\"book/*\",\"note\"],\"300\""),
    };
    static uint8_t sample[MAX_SAMPLE_BYTES], changed[MAX_SAMPLE_BYTES];
    static size_t length;
    without_checksums = true;
    if (!length) {
        write_sample("sample");
        FILE *file = fopen("sample", "re");
        length = fread(sample, 1, sizeof sample, file);
        fclose(file);
    }
    memcpy(changed, sample, length);
    while (input.length) {
        size_t room = 1 + take_number(&input, 2) % length;
        struct input_bytes piece = take_piece(&input);
        memcpy(changed + length - room, piece.data, piece.length < room ? piece.length : room);
    }
    struct histories *histories = open_histories(as_file((struct input_bytes){changed, length}));
    for (size_t i = 0; histories && i < COUNT_OF(requests); i++)
        ask(histories, (struct input_bytes){(const uint8_t *)requests[i], strlen(requests[i])});
    histories_free(histories);
}
