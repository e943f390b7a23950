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
    for (size_t i = 0; codec && codec->skim && i < COUNT_OF(types); i++)
        codec->want_type(codec, types[i], &err);
    return subject;
}

/* Whatever a codec skims, it must have split into the same messages. */
static void check_skim(struct codec *codec, const struct unit *unit)
{
    enum { TAG = 1, RULE_SHIFT = 16 };
    static struct skim_rule rules[MAX_WANTED_TYPES + 1];
    for (uint64_t code = MAX_WANTED_TYPES; !rules[1].bytes; code--)
        rules[code] = (struct skim_rule){code << RULE_SHIFT, sizeof(struct skimmed)};
    struct skimmed *first = must_realloc(NULL, unit->length / 2 + 1, sizeof *first), *next = first;
    struct skim skim = {rules, TAG, unit->time_ns, first};
    enum numbering numbering = codec->skim(codec, unit->data, unit->length, &skim);
    REQUIRE(!numbering || (numbering == unit->numbering && !unit->malformed && skim.count == unit->count &&
                           skim.first == unit->first && skim.session == unit->session));
    for (uint64_t i = 0; numbering && i < unit->count; i++) {
        const struct message *message = &unit->messages[i];
        REQUIRE(message->flags == MESSAGE_HAS_SEQ);
        if (!message->type)
            continue;
        REQUIRE(next < skim.next && next->time_ns == unit->time_ns && next->seq == message->seq &&
                next->tag == (TAG | rules[message->type].tag | i << SKIMMED_POSITION_SHIFT));
        next++;
    }
    REQUIRE(skim.next == next);
    free(first);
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
    if (codec->skim && !flow)
        check_skim(codec, &unit);
    for (const struct message *message = messages; message < messages + unit.count; message++) {
        char type[TYPE_NAME_BYTES];
        struct value value;
        int64_t time_ns;
        read_all(message->data, message->length);
        for (size_t i = 0; i < subject->field_count; i++) {
            if (codec->field(codec, message, subject->fields[i], &value))
                spell(NULL, "", &value);
            codec->time_field(codec, message, subject->fields[i], START_NS, &time_ns);
        }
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
