#include "evidence/secrets.h"

#include "base/array.h"

/* A margin holds sessions that no stream takes. The logons of these protocols are known by their looks. */
static const char *const guessed_protocols[] = {"fix", "soupbintcp", "boe", "pitch", "ilink3", "sbe"};

struct secrets {
    struct classifier *classifier;
    ARRAY_OF(struct codec *) by_selector;
    ARRAY_OF(struct codec *) of_streams;
    ARRAY_OF(struct codec *) of_flow;
    struct codec *guessed[COUNT_OF(guessed_protocols)];
};

static int open_streams(struct secrets *secrets, const struct stream_list *streams, struct error *err)
{
    struct selector *selectors = must_calloc(streams->count * MAX_LINES + 1, sizeof *selectors);
    for (const struct stream_settings *stream = streams->items; stream < streams->items + streams->count; stream++) {
        if (stream->is_tap)
            continue;
        struct codec *codec = codec_open(&stream->codec, err);
        if (!codec) {
            free(selectors);
            return -1;
        }
        *ARRAY_PUSH(secrets->of_streams) = codec;
        for (size_t line = 0; line < stream->line_count; line++) {
            struct selector *selector = &selectors[secrets->by_selector.count];
            *selector = stream->lines[line].selector;
            /* A packet that was put together from fragments has no trailer to name its switch. */
            selector->switch_device = selector->switch_port = SELECT_ANY;
            *ARRAY_PUSH(secrets->by_selector) = codec;
        }
    }
    secrets->classifier = classifier_create(selectors, secrets->by_selector.count, err);
    free(selectors);
    return secrets->classifier ? 0 : -1;
}

struct secrets *secrets_open(const struct stream_list *streams, struct error *err)
{
    struct secrets *secrets = must_calloc(1, sizeof *secrets);
    bool failed = open_streams(secrets, streams, err);
    for (size_t i = 0; !failed && i < COUNT_OF(guessed_protocols); i++)
        failed = !(secrets->guessed[i] = codec_open(&(struct codec_settings){.protocol = guessed_protocols[i]}, err));
    if (!failed)
        return secrets;
    secrets_close(secrets);
    return NULL;
}

void secrets_close(struct secrets *secrets)
{
    for (size_t i = 0; i < secrets->of_streams.count; i++)
        secrets->of_streams.items[i]->close(secrets->of_streams.items[i]);
    for (size_t i = 0; i < COUNT_OF(guessed_protocols) && secrets->guessed[i]; i++)
        secrets->guessed[i]->close(secrets->guessed[i]);
    if (secrets->classifier)
        classifier_free(secrets->classifier);
    free(secrets->by_selector.items);
    free(secrets->of_streams.items);
    free(secrets->of_flow.items);
    free(secrets);
}

void secrets_begin_flow(struct secrets *secrets)
{
    secrets->of_flow.count = 0;
}

void secrets_add_packet(struct secrets *secrets, const struct packet *packet, const struct layers *layers)
{
    const struct selector_matches matches = classifier_match(secrets->classifier, packet, layers);
    for (size_t i = 0; i < matches.count; i++) {
        struct codec *codec = secrets->by_selector.items[matches.items[i].selector];
        size_t at = 0;
        while (at < secrets->of_flow.count && secrets->of_flow.items[at] != codec)
            at++;
        if (at == secrets->of_flow.count)
            *ARRAY_PUSH(secrets->of_flow) = codec;
    }
}

/*
 * The stretch ends within the frame at `at`. Its header has to stay if it can, since a decoder that joins mid-stream
 * believes a frame only if a header follows it.
 */
static void mask_cut_frame(struct codec *codec, const struct stretch *stretch, size_t at)
{
    enum { HEADER_BYTES = 8 };
    const size_t left = stretch->length - at;
    uint8_t *padded = must_calloc(2, left + MAX_UNIT_BYTES), *copy = padded + left + MAX_UNIT_BYTES;
    memcpy(padded, stretch->bytes + at, left);
    const int length = codec->frame(codec, padded, left + MAX_UNIT_BYTES, false);
    if (length > 0 && codec->mask) {
        memcpy(copy, stretch->masked + at, left);
        codec->mask(codec, padded, length, true, copy);
        memcpy(stretch->masked + at, copy, left);
    }
    if (length > 0 || left < HEADER_BYTES)
        memset(stretch->unknown + at, 0, left);
    free(padded);
}

/* Clears `unknown` for the frames. False if none is whole. */
static bool mask_frames(struct codec *codec, const struct stretch *stretch, bool searching)
{
    bool found = false;
    for (size_t at = 0; at < stretch->length;) {
        const int length = codec->frame(codec, stretch->bytes + at, stretch->length - at, searching);
        if (length == FRAME_NEEDS_MORE && !searching) {
            mask_cut_frame(codec, stretch, at);
            break;
        }
        searching = length <= 0;
        if (searching) {
            at++;
            continue;
        }
        if (codec->mask)
            codec->mask(codec, stretch->bytes + at, length, true, stretch->masked + at);
        memset(stretch->unknown + at, 0, length);
        at += length;
        found = true;
    }
    return found;
}

static void mask_tcp(const struct secrets *secrets, const struct stretch *stretch)
{
    bool has_secrets = false, is_understood = false;
    memset(stretch->unknown, 1, stretch->length);
    for (size_t i = 0; i < secrets->of_flow.count; i++) {
        struct codec *codec = secrets->of_flow.items[i];
        has_secrets |= codec->frame && codec->mask;
        is_understood |= codec->frame && mask_frames(codec, stretch, !stretch->follows_syn);
    }
    for (size_t i = 0; !has_secrets && !is_understood && i < COUNT_OF(guessed_protocols); i++)
        mask_frames(secrets->guessed[i], stretch, true);
    /* What is left may be a piece of a logon, whose other pieces were not captured or not kept. */
    has_secrets |= !secrets->of_flow.count;
    for (size_t at = 0; at < stretch->length; at++) {
        stretch->unknown[at] &= has_secrets;
        if (stretch->unknown[at])
            stretch->masked[at] = MASK_BYTE;
    }
}

void secrets_mask(struct secrets *secrets, const struct stretch *stretch)
{
    if (stretch->over_tcp) {
        mask_tcp(secrets, stretch);
        return;
    }
    memset(stretch->unknown, 0, stretch->length);
    for (size_t i = 0; i < secrets->of_flow.count; i++) {
        struct codec *codec = secrets->of_flow.items[i];
        if (codec->mask)
            codec->mask(codec, stretch->bytes, stretch->length, false, stretch->masked);
    }
}
