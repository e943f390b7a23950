/* The protocols, and the files that describe them. */
#include "base/buffer.h"
#include "collector/decode/tap_codec.h"
#include "collector/protocols/layout.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_FIELDS = 16 };

#ifndef SOURCE_DIR
#define SOURCE_DIR "."
#endif

struct subject {
    struct codec *codec;
    size_t field_count;
    int fields[MAX_FIELDS];
};

static void spell(void *context __attribute__((unused)), const char *name, const struct value *value)
{
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length;
    const char *text = value_spell(value, scratch, &length);
    read_all(text, length);
    read_all(name, strlen(name));
}

/* It reads those of the usual fields that the protocol has as a step would, and all the others as `decode` would. */
static struct subject subject_of(struct codec *codec)
{
    static const char *const names[MAX_FIELDS] = {"seq",   "id",     "link",  "time",         "send_time", "ClOrdID",
                                                  "token", "symbol", "price", "TransactTime", "order_id",  "payload_id",
                                                  "Price", "Symbol", "from",  "process"};
    static const char *const types[] = {"A", "T", "1", "100"};
    struct subject subject = {codec};
    struct error err;
    for (size_t i = 0; codec && i < MAX_FIELDS; i++)
        if ((subject.fields[subject.field_count] = codec->want_field(codec, names[i], &err)) >= 0)
            subject.field_count++;
    for (size_t i = 0; codec && i < COUNT_OF(types); i++)
        codec->want_type(codec, types[i], &err);
    return subject;
}

/* A copy is told by its header alone, so that must give the numbers that splitting does. */
static void check_number(struct codec *codec, const struct unit *unit)
{
    struct unit_number number;
    if (codec->number && codec->number(codec, unit->data, unit->length, &number) && !unit->malformed)
        REQUIRE(unit->numbering && number.session == unit->session && number.first == unit->first);
}

static bool have_same_cell(const struct field_column *one, const struct field_column *other, size_t row)
{
    if (one->kinds[row] != other->kinds[row])
        return false;
    if (one->kinds[row] < WORD_LONG_TEXT)
        return one->words[row] == other->words[row];
    size_t length, other_length;
    const char *text = text_word_read(&one->words[row], one->text->data, &length);
    const char *other_text = text_word_read(&other->words[row], other->text->data, &other_length);
    return text && other_text && length == other_length && memcmp(text, other_text, length) == 0;
}

/* A column must hold what its rows read as, one at a time. */
static void check_column(struct codec *codec, const struct message *messages, size_t count, int field)
{
    struct buffer text = {0}, other_text = {0};
    struct field_column got = {&text}, expected = {&other_text};
    const struct message *rows[COLUMN_ROWS];
    count = count < COLUMN_ROWS ? count : COLUMN_ROWS;
    for (size_t row = 0; row < count; row++)
        codec_read_cell(codec, rows[row] = &messages[row], field, &expected, row);
    if (codec->column && count) {
        codec->column(codec, rows, count, field, &got);
        for (size_t row = 0; row < count; row++)
            REQUIRE(have_same_cell(&got, &expected, row));
    }
    buffer_free(&text);
    buffer_free(&other_text);
}

/* As steps do. */
static void read_fields(const struct subject *subject, const struct message *messages, size_t count)
{
    struct codec *codec = subject->codec;
    for (const int *field = subject->fields; field < subject->fields + subject->field_count; field++) {
        check_column(codec, messages, count, *field);
        for (const struct message *message = messages; message < messages + count; message++) {
            struct value value;
            if (codec->field(codec, message, *field, &value))
                spell(NULL, "", &value);
            codec->time_field(codec, message, *field, START_NS, &(int64_t){0});
        }
    }
}

static void read_entries(const struct subject *subject, const struct message *message)
{
    static struct message entries[MAX_UNIT_MESSAGES];
    struct codec *codec = subject->codec;
    for (size_t i = 0; codec->entries && i < subject->field_count; i++)
        read_fields(subject, entries, codec->entries(codec, message, subject->fields[i], entries));
}

static void split(const struct subject *subject, struct input_bytes bytes, struct codec_flow *flow)
{
    static const uint8_t addresses[8];
    static struct message messages[MAX_UNIT_MESSAGES];
    struct codec *codec = subject->codec;
    const uint8_t *data = exact_copy(bytes);
    struct layers layers = {.addresses = addresses, .address_bytes = 4, .payload_length = bytes.length};
    layers.transport = layers.payload = data;
    struct unit unit = {data, bytes.length, START_NS, flow ? NULL : &layers, flow, .messages = messages};
    codec->split(codec, &unit);
    if (!flow)
        check_number(codec, &unit);
    read_fields(subject, messages, unit.count);
    for (const struct message *message = messages; message < messages + unit.count; message++) {
        char type[TYPE_NAME_BYTES];
        read_all(message->data, message->length);
        read_entries(subject, message);
        codec->type_name(codec, message, type);
        codec->each_field(codec, message, spell, NULL);
    }
}

static void split_stream(const struct subject *subject, struct input_bytes stream, struct codec_flow *flow)
{
    for (bool searching = false; stream.length;) {
        int length = subject->codec->frame(subject->codec, exact_copy(stream), stream.length, searching);
        REQUIRE(length <= (int)stream.length);
        if (length == FRAME_NEEDS_MORE)
            return;
        searching = length == FRAME_INVALID;
        struct input_bytes frame = take_bytes(&stream, searching ? 1 : length);
        if (!searching)
            split(subject, frame, flow);
    }
}

/* Each piece is tried as a datagram and as a stretch of TCP. */
static void decode(const struct subject *subject, struct input_bytes input)
{
    struct codec_flow flow = {0};
    while (input.length) {
        struct input_bytes piece = take_piece(&input);
        split(subject, piece, NULL);
        if (subject->codec->frame)
            split_stream(subject, piece, &flow);
    }
}

/* Takes NULL. */
static void decode_and_close(struct codec *codec, struct input_bytes input)
{
    if (!codec)
        return;
    struct subject subject = subject_of(codec);
    decode(&subject, input);
    codec->close(codec);
}

/* The first byte picks a shipped layout, or `raw`. Opening a codec takes far longer than an input, so they are kept. */
void fuzz_framings(struct input_bytes input)
{
    static struct subject subjects[MAX_SHIPPED];
    size_t shipped = 0;
    while (shipped_layouts[shipped].name)
        shipped++;
    size_t index = take_number(&input, 1) % (shipped + 1);
    if (!subjects[index].codec) {
        struct error err;
        struct codec_settings settings = {.protocol = index < shipped ? shipped_layouts[index].name : "raw"};
        if (strcmp(settings.protocol, "sbe") == 0 || strcmp(settings.protocol, "mdp3") == 0)
            settings.schema = SOURCE_DIR "/tests/protocols/orders.xml";
        subjects[index] = subject_of(codec_open(&settings, &err));
        REQUIRE(subjects[index].codec);
    }
    decode(&subjects[index], input);
}

static void split_fix_body(const struct subject *subject, struct input_bytes body)
{
    struct buffer message = {0};
    buffer_printf(&message, "8=FIX.4.4\0019=%zu\001", body.length);
    buffer_append(&message, body.data, body.length);
    unsigned sum = 0;
    for (size_t i = 0; i < message.length; i++)
        sum += message.data[i];
    buffer_printf(&message, "10=%03u\001", sum % 256);
    split_stream(subject, (struct input_bytes){message.data, message.length}, &(struct codec_flow){0});
    buffer_free(&message);
}

/* Few damaged messages keep their length and checksum, so each line of the input is also tried as a message's body. */
void fuzz_fix(struct input_bytes input)
{
    static struct subject subject;
    struct error err;
    if (!subject.codec)
        subject = subject_of(codec_open(&(struct codec_settings){.protocol = "fix"}, &err));
    decode(&subject, input);
    while (input.length)
        split_fix_body(&subject, take_line(&input));
}

void fuzz_tap(struct input_bytes input)
{
    static const struct stream_list streams = {.count = 1, .items = {{.name = "app"}}};
    static struct subject subject;
    if (!subject.codec)
        subject = subject_of(tap_codec_open(&streams, &streams.items[0], origin_table_create()));
    decode(&subject, input);
}

/* The file's text up to a NUL, so that it can change its length. Traffic follows. */
static const char *take_file(struct input_bytes *input)
{
    return as_file(take_string(input));
}

void fuzz_layout(struct input_bytes input)
{
    struct error err;
    struct codec *codec = codec_open(&(struct codec_settings){.layout = take_file(&input)}, &err);
    decode_and_close(codec, input);
}

void fuzz_schema(struct input_bytes input)
{
    struct error err;
    struct codec *codec = codec_open(&(struct codec_settings){.protocol = "sbe", .schema = take_file(&input)}, &err);
    decode_and_close(codec, input);
}
