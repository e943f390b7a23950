#include "analyze/calls/profile_file.h"

#include <stdio.h>
#include <string.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/text.h"

enum { PROFILE_VERSION = 1, HEADER_BYTES = sizeof PROFILE_MAGIC, MAX_BODY_BYTES = 1 << 30 };
enum { TOTAL_COUNT = sizeof(struct profile_totals) / sizeof(int64_t), FACT_COUNT = 7 };

static void put(struct buffer *out, int64_t number)
{
    uint64_t rest = (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0);
    for (; rest >= 0x80; rest >>= 7)
        *buffer_extend(out, 1) = rest | 0x80;
    *buffer_extend(out, 1) = rest;
}

static void put_text(struct buffer *out, const char *text)
{
    put(out, (int64_t)strlen(text));
    buffer_append(out, text, strlen(text));
}

static void put_row(struct buffer *out, const void *numbers, size_t count)
{
    put(out, (int64_t)count);
    for (size_t i = 0; i < count; i++)
        put(out, ((const int64_t *)numbers)[i]);
}

static void put_node(struct buffer *out, const struct call_node *node)
{
    put(out, node->parent);
    put(out, node->function);
    put_row(out, &node->sums, CALL_SUM_COUNT);
    put(out, node->durations.min_ns);
    put(out, node->durations.max_ns);
    put(out, node->durations.used);
    for (uint32_t i = 0; i < node->durations.slot_count; i++) {
        if (node->durations.slots[i].count) {
            put(out, node->durations.slots[i].bucket);
            put(out, (int64_t)node->durations.slots[i].count);
        }
    }
    put(out, (int64_t)node->self.size);
    put(out, node->self.count);
    for (uint32_t i = 0; i < node->self.count; i++) {
        put(out, (int64_t)node->self.items[i].count);
        put(out, node->self.items[i].sum_ns);
    }
}

static void put_examples(struct buffer *out, const struct example *examples, size_t count)
{
    put(out, (int64_t)count);
    for (const struct example *example = examples; example < examples + count; example++) {
        const int64_t head[] = {example->start_ns, example->total_ns, example->pid, example->tid,
                                (int64_t)example->calls_left_out};
        put_row(out, head, COUNT_OF(head));
        put(out, (int64_t)example->calls.count);
        for (size_t i = 0; i < example->calls.count; i++) {
            const struct example_call *call = &example->calls.items[i];
            put_row(out, (const int64_t[]){call->function, call->depth, call->offset_ns, call->total_ns}, 4);
        }
    }
}

static void put_profile(struct buffer *out, const struct profile *profile)
{
    const struct trace_facts *facts = &profile->facts;
    const uint64_t numbers[FACT_COUNT] = {facts->resolution_ns, facts->has_instructions, facts->lost_events,
                                          facts->overflows,     facts->decode_errors,    facts->skipped_lines,
                                          facts->lost_datagrams};
    put_text(out, facts->input);
    put_text(out, facts->build);
    put_text(out, facts->missing_binary.text);
    put_text(out, profile->root ? profile->root : "");
    put_row(out, numbers, FACT_COUNT);
    put_row(out, &profile->totals, TOTAL_COUNT);
    uint32_t name_count = function_names_count(profile->names);
    put(out, name_count);
    for (uint32_t i = 0; i < name_count; i++)
        put_text(out, function_names_get(profile->names, i));
    put(out, (int64_t)profile->tree.nodes.count - 1);
    for (size_t i = 1; i < profile->tree.nodes.count; i++)
        put_node(out, &profile->tree.nodes.items[i]);
    put_examples(out, profile->examples.slowest, profile->examples.slowest_count);
    put_examples(out, profile->examples.sample, profile->examples.sample_count);
}

int profile_save(const struct profile *profile, const char *path, struct error *err)
{
    struct buffer body = {0};
    put_profile(&body, profile);
    size_t room = ZSTD_compressBound(body.length);
    uint8_t *bytes = must_calloc(HEADER_BYTES + room, 1);
    memcpy(bytes, PROFILE_MAGIC, HEADER_BYTES);
    bytes[HEADER_BYTES - 1] = PROFILE_VERSION;
    ZSTD_CCtx *packer = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1);
    size_t packed = ZSTD_compress2(packer, bytes + HEADER_BYTES, room, body.data, body.length);
    ZSTD_freeCCtx(packer);
    FILE *file = ZSTD_isError(packed) ? NULL : fopen(path, "we");
    bool written = file && fwrite(bytes, HEADER_BYTES + packed, 1, file) == 1;
    int failure = (file && fclose(file)) || !written ? error_set(err, "cannot write %s: %m", path) : 0;
    buffer_free(&body);
    free(bytes);
    return failure;
}

/* After anything out of place, `damaged` is set and every number is the least allowed. */
struct reading {
    const uint8_t *at, *end;
    bool damaged;
    struct profile *profile;
    ARRAY_OF(uint32_t) functions; /* the file's numbers as the profile's */
    ARRAY_OF(uint32_t) depths;    /* by node */
};

static int64_t take_between(struct reading *in, int64_t least, int64_t most)
{
    uint64_t bits = 0;
    for (int shift = 0; !in->damaged && in->at < in->end && shift < 64; shift += 7) {
        bits |= (uint64_t)(*in->at & 0x7F) << shift;
        if (*in->at++ & 0x80)
            continue;
        int64_t number = (int64_t)(bits >> 1 ^ -(bits & 1));
        if (number >= least && number <= most)
            return number;
        break;
    }
    in->damaged = true;
    return least;
}

static int64_t take(struct reading *in)
{
    return take_between(in, -TIME_LIMIT, TIME_LIMIT);
}

/* Of things that each take a byte or more. */
static size_t take_count(struct reading *in)
{
    return (size_t)take_between(in, 0, in->end - in->at - 1);
}

static void take_row(struct reading *in, void *numbers, size_t known)
{
    for (size_t i = 0, count = take_count(in); i < count; i++) {
        int64_t number = take(in);
        if (i < known)
            ((int64_t *)numbers)[i] = number;
    }
}

static const char *take_text(struct reading *in, size_t *length)
{
    *length = take_count(in);
    if (*length > (size_t)(in->end - in->at)) {
        in->damaged = true;
        *length = 0;
    }
    in->at += *length;
    return (const char *)in->at - *length;
}

static char *take_printable(struct reading *in)
{
    size_t length;
    const char *text = take_text(in, &length);
    struct buffer printable = {0};
    text_append_printable(&printable, text, length);
    buffer_text(&printable);
    return (char *)printable.data;
}

static void take_fact(struct reading *in, char *fact, size_t size)
{
    char *text = take_printable(in);
    snprintf(fact, size, "%s", text);
    free(text);
}

static uint32_t own_function(struct reading *in, int64_t number)
{
    in->damaged |= (uint64_t)number >= in->functions.count;
    return in->damaged ? NO_FUNCTION : in->functions.items[number];
}

static void take_timings(struct reading *in, struct call_node *node)
{
    const int64_t most_calls = INT64_C(1) << 46;
    node->durations.min_ns = take(in);
    node->durations.max_ns = take_between(in, node->durations.min_ns, TIME_LIMIT);
    for (size_t left = take_count(in); left && !in->damaged; left--) {
        int bucket = (int)take_between(in, -HISTOGRAM_TOP_BUCKET, HISTOGRAM_TOP_BUCKET);
        uint64_t count = (uint64_t)take_between(in, 1, most_calls);
        durations_add_to_bucket(&node->durations, bucket, count);
        node->durations.count += count;
    }
    uint64_t size = (uint64_t)take_between(in, 0, most_calls);
    for (int64_t left = take_between(in, 0, MAX_BATCHES); left; left--) {
        uint64_t count = (uint64_t)take_between(in, 1, most_calls);
        batches_append(&node->self, (struct batch){count, take(in)});
    }
    node->self.size = size;
}

static void take_node(struct reading *in)
{
    struct call_tree *tree = &in->profile->tree;
    size_t expected = tree->nodes.count;
    uint32_t parent = (uint32_t)take_between(in, 0, (int64_t)expected - 1);
    uint32_t depth = in->depths.items[parent] + 1, node = call_tree_child(tree, parent, own_function(in, take(in)));
    *ARRAY_PUSH(in->depths) = depth;
    in->damaged |= node != expected || depth > MAX_PATH_DEPTH;
    take_row(in, &tree->nodes.items[node].sums, CALL_SUM_COUNT);
    take_timings(in, &tree->nodes.items[node]);
}

static size_t take_examples(struct reading *in, struct example *examples, int64_t most)
{
    size_t count = (size_t)take_between(in, 0, most);
    for (struct example *example = examples; example < examples + count; example++) {
        int64_t head[5] = {0};
        take_row(in, head, COUNT_OF(head));
        in->damaged |= head[0] < 0;
        *example = (struct example){head[0], head[1], (uint32_t)head[2], (uint32_t)head[3], (uint64_t)head[4]};
        for (int64_t left = take_between(in, 1, MAX_EXAMPLE_CALLS), deepest = 0; left; left--) {
            int64_t row[4] = {0};
            take_row(in, row, COUNT_OF(row));
            in->damaged |= row[1] < 0 || row[1] > deepest;
            deepest = row[1] + 1;
            *ARRAY_PUSH(example->calls) =
                (struct example_call){own_function(in, row[0]), (uint32_t)row[1], row[2], row[3]};
        }
    }
    return count;
}

static void take_facts(struct reading *in, struct profile *profile)
{
    struct trace_facts *facts = &profile->facts;
    take_fact(in, facts->input, sizeof facts->input);
    take_fact(in, facts->build, sizeof facts->build);
    take_fact(in, facts->missing_binary.text, sizeof facts->missing_binary.text);
    char *root = take_printable(in);
    profile->root = *root ? must_strdup(root) : NULL;
    free(root);
    uint64_t numbers[FACT_COUNT] = {0};
    take_row(in, numbers, FACT_COUNT);
    facts->resolution_ns = (int64_t)numbers[0];
    facts->has_instructions = numbers[1];
    facts->lost_events = numbers[2];
    facts->overflows = numbers[3];
    facts->decode_errors = numbers[4];
    facts->skipped_lines = numbers[5];
    facts->lost_datagrams = numbers[6];
    take_row(in, &profile->totals, TOTAL_COUNT);
}

static struct profile *take_profile(const uint8_t *body, size_t length)
{
    struct profile *profile = profile_create(NULL);
    struct reading in = {body, body + length, .profile = profile};
    take_facts(&in, profile);
    for (size_t left = take_count(&in), name_length; left && !in.damaged; left--) {
        const char *name = take_text(&in, &name_length);
        *ARRAY_PUSH(in.functions) = function_names_add(profile->names, name, name_length);
    }
    *ARRAY_PUSH(in.depths) = 0;
    for (size_t left = take_count(&in); left && !in.damaged; left--)
        take_node(&in);
    profile->examples.slowest_count = take_examples(&in, profile->examples.slowest, SLOWEST_KEPT);
    profile->examples.sample_count = take_examples(&in, profile->examples.sample, 1);
    free(in.functions.items);
    free(in.depths.items);
    if (!in.damaged)
        return profile;
    profile_free(profile);
    return NULL;
}

struct profile *profile_from_bytes(const uint8_t *bytes, size_t length, struct error *err)
{
    if (length >= HEADER_BYTES && bytes[HEADER_BYTES - 1] != PROFILE_VERSION) {
        error_set(err, "the profile has version %d, and this hopstitch reads version %d", bytes[HEADER_BYTES - 1],
                  PROFILE_VERSION);
        return NULL;
    }
    struct profile *profile = NULL;
    unsigned long long body_bytes =
        length > HEADER_BYTES ? ZSTD_getFrameContentSize(bytes + HEADER_BYTES, length - HEADER_BYTES) : 0;
    if (body_bytes && body_bytes <= MAX_BODY_BYTES) {
        uint8_t *body = must_calloc(body_bytes, 1);
        if (ZSTD_decompress(body, body_bytes, bytes + HEADER_BYTES, length - HEADER_BYTES) == body_bytes)
            profile = take_profile(body, body_bytes);
        free(body);
    }
    if (!profile)
        error_set(err, "the profile is damaged or cut short");
    return profile;
}
