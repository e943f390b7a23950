/* The entries of random SBE messages, against a plain tree of what was put in them. */
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "collector/protocols/layout_codec.h"
#include "collector/protocols/sbe.h"
#include "tests/support/unit.h"

enum { NAMES = 6, MOST_GROUPS = 2, MOST_DEPTH = 3, MOST_BLOCKS = 400, ABSENT = 0 };

/* Each name is a byte that may be null, or variable data of one byte, or not in the block. */
struct shape {
    enum { NOT_THERE, FIXED, VARIABLE } names[NAMES];
    size_t group_count;
    struct shape *groups[MOST_GROUPS];
};

struct planted {
    const struct planted *parent;
    const struct shape *shape;
    bool is_only;
    uint8_t values[NAMES];
};

struct trial {
    uint64_t seed;
    struct buffer schema, bytes;
    size_t shape_count, count;
    struct shape shapes[16];
    struct planted blocks[MOST_BLOCKS]; /* in wire order */
};

static struct shape *make_shape(struct trial *trial, int depth)
{
    struct shape *shape = &trial->shapes[trial->shape_count++];
    for (size_t name = 0; name < NAMES; name++) {
        shape->names[name] = random_below(&trial->seed, 3) ? NOT_THERE : 1 + !random_below(&trial->seed, 3);
        if (shape->names[name] == FIXED)
            buffer_printf(&trial->schema, "<field name='LongPrefix%zu' type='Byte'/>", name);
    }
    shape->group_count = depth < MOST_DEPTH ? random_below(&trial->seed, MOST_GROUPS + 1) : 0;
    for (size_t i = 0; i < shape->group_count; i++) {
        buffer_printf(&trial->schema, "<group name='Group%zu'>", trial->shape_count);
        shape->groups[i] = make_shape(trial, depth + 1);
        buffer_printf(&trial->schema, "</group>");
    }
    for (size_t name = 0; name < NAMES; name++)
        if (shape->names[name] == VARIABLE)
            buffer_printf(&trial->schema, "<data name='LongPrefix%zu' type='Text'/>", name);
    return shape;
}

static void put(struct trial *trial, uint8_t byte)
{
    buffer_append(&trial->bytes, &byte, 1);
}

/* `length` may cut fields off, as an older sender does, or add padding. */
static void plant(struct trial *trial, const struct planted *parent, const struct shape *shape, size_t length,
                  bool is_only)
{
    struct planted *block = &trial->blocks[trial->count++];
    *block = (struct planted){parent, shape, is_only};
    for (size_t name = 0; name < NAMES; name++) {
        if (shape->names[name] == FIXED && length) {
            put(trial, block->values[name] = random_below(&trial->seed, 5) ? random_next(&trial->seed) : ABSENT);
            length--;
        }
    }
    while (length--)
        put(trial, 0xFF);
    for (size_t i = 0; i < shape->group_count; i++) {
        size_t entry_length = random_below(&trial->seed, NAMES), count = random_below(&trial->seed, 4);
        put(trial, entry_length);
        put(trial, count);
        for (size_t entry = 0; entry < count; entry++)
            plant(trial, block, shape->groups[i], entry_length, count == 1);
    }
    for (size_t name = 0; name < NAMES; name++) {
        if (shape->names[name] == VARIABLE) {
            put(trial, 1);
            put(trial, block->values[name] = random_next(&trial->seed) | 1);
        }
    }
}

static bool has_within(const struct trial *trial, const struct planted *block, size_t name)
{
    for (const struct planted *inner = block + 1; inner < trial->blocks + trial->count; inner++)
        if (inner->parent == block && (inner->values[name] || has_within(trial, inner, name)))
            return true;
    return false;
}

static uint8_t value_within(const struct trial *trial, const struct planted *block, size_t name)
{
    uint8_t value = block->values[name];
    for (const struct planted *inner = block + 1; !value && inner < trial->blocks + trial->count; inner++)
        if (inner->parent == block && inner->is_only)
            value = value_within(trial, inner, name);
    return value;
}

static uint8_t value_seen_from(const struct trial *trial, const struct planted *block, size_t name)
{
    uint8_t value = value_within(trial, block, name);
    while (!value && (block = block->parent))
        value = block->values[name];
    return value;
}

static const struct binary_field *first_named(const struct block *block, const char *name)
{
    const struct binary_field *found = block_find_field(block, name);
    for (size_t i = 0; !found && i < block->part_count; i++)
        found = strcmp(block->parts[i].count.name, name) ? first_named(&block->parts[i].entry, name)
                                                         : &block->parts[i].count;
    return found;
}

static uint8_t read_byte(const struct layout *layout, const struct message *message, const struct binary_field *field)
{
    struct value value;
    if (!field || !sbe_read_field(layout, message, field, &value))
        return ABSENT;
    return value.kind == VALUE_TEXT ? (uint8_t)value.text.bytes[0] : value.number;
}

/* Returns how many entries it checked. */
static size_t check_message(struct trial *trial, const struct layout *layout, bool is_whole)
{
    static struct message copies[MAX_UNIT_MESSAGES];
    const struct binary_field *fields[NAMES];
    for (size_t name = 0; name < NAMES; name++) {
        char text[NAME_BYTES];
        snprintf(text, sizeof text, "LongPrefix%zu", name);
        fields[name] = first_named(&layout->messages[0]->body, text);
    }
    uint8_t *exact = memcpy(must_realloc(NULL, trial->bytes.length, 1), trial->bytes.data, trial->bytes.length);
    struct message message = {.data = exact, .context = layout->messages[0], .length = trial->bytes.length};
    size_t asked = random_below(&trial->seed, NAMES), checked = 0;
    size_t count = fields[asked] ? sbe_entries(layout, &message, fields[asked], copies) : 0;
    for (size_t i = 0; i < count * NAMES; i++)
        assert_true(read_byte(layout, &copies[i / NAMES], fields[i % NAMES]) || i % NAMES != asked || !is_whole);
    for (const struct planted *block = trial->blocks + trial->count; is_whole && --block > trial->blocks;) {
        if (!block->values[asked] || has_within(trial, block, asked))
            continue;
        assert_true(++checked <= count);
        for (size_t name = 0; name < NAMES; name++)
            assert_int_equal(read_byte(layout, &copies[count - checked], fields[name]),
                             value_seen_from(trial, block, name));
    }
    assert_true(checked == count || !is_whole);
    free(exact);
    return checked;
}

static struct codec *open_random_schema(struct trial *trial)
{
    buffer_printf(&trial->schema,
                  "<messageSchema><types><composite name='messageHeader'>"
                  "<type name='blockLength' primitiveType='uint16'/><type name='templateId' primitiveType='uint16'/>"
                  "</composite><composite name='groupSizeEncoding'><type name='blockLength' primitiveType='uint8'/>"
                  "<type name='numInGroup' primitiveType='uint8'/></composite><composite name='Text'>"
                  "<type name='length' primitiveType='uint8'/></composite>"
                  "<type name='Byte' primitiveType='uint8' presence='optional' nullValue='0'/></types>"
                  "<message name='Any' id='1'>");
    make_shape(trial, 0);
    buffer_printf(&trial->schema, "</message></messageSchema>");
    char path[] = "/tmp/hopstitch-test-XXXXXX";
    int fd = mkstemp(path);
    assert_int_equal(write(fd, trial->schema.data, trial->schema.length), trial->schema.length);
    struct error err = {""};
    struct codec *codec = codec_open(&(struct codec_settings){.protocol = "sbe", .schema = path}, &err);
    close(fd);
    unlink(path);
    assert_string_equal(err.text, "");
    return codec;
}

TEST(an_entry_sees_its_own_fields_and_those_around_it)
{
    size_t checked = 0;
    for (uint64_t seed = 0; seed < 150; seed++) {
        struct trial trial = {seed};
        struct codec *codec = open_random_schema(&trial);
        const struct layout *layout = &((struct layout_codec *)codec)->layout;
        for (int round = 0; round < 20; round++) {
            size_t length = random_below(&trial.seed, NAMES);
            trial.count = trial.bytes.length = 0;
            buffer_append(&trial.bytes, (uint8_t[]){length, 0, 1, 0}, 4);
            plant(&trial, NULL, trial.shapes, length, false);
            checked += check_message(&trial, layout, true);
            trial.bytes.data[random_below(&trial.seed, trial.bytes.length)] = random_next(&trial.seed);
            trial.bytes.length -= random_below(&trial.seed, trial.bytes.length / 2);
            check_message(&trial, layout, false);
        }
        codec->close(codec);
        buffer_free(&trial.schema);
        buffer_free(&trial.bytes);
    }
    assert_true(checked > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_entry_sees_its_own_fields_and_those_around_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
