#include "analyze/discover/recognise.h"

#include <netinet/in.h>
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/memory.h"

enum { SCORE_KNOWN = 2, SCORE_READABLE = 8, SCORE_CERTAIN = 16 };

const struct candidate candidates[CANDIDATE_COUNT] = {
    {"tap", ROLE_TAP, .on_udp = true},
    {"fix", ROLE_ORDERS, .on_tcp = true, .on_udp = true, .send_time = "send_time"},
    {"boe", ROLE_ORDERS, .on_tcp = true, .send_time = "time"},
    {"ilink3", ROLE_ORDERS, .on_tcp = true, .send_time = "SendingTimeEpoch"},
    {"sbe", ROLE_ORDERS, .on_tcp = true},
    {"soupbintcp", ROLE_ORDERS, .on_tcp = true},
    {"ouch42", ROLE_ORDERS, .on_tcp = true, .send_time = "time"},
    {"ouch50", ROLE_ORDERS, .on_tcp = true, .send_time = "time"},
    {"iex", ROLE_FEED, .on_udp = true, .send_time = "send_time"},
    {"itch50", ROLE_FEED, .on_udp = true, .send_time = "time"},
    {"pitch", ROLE_FEED, .on_tcp = true, .on_udp = true},
    {"xdp", ROLE_FEED, .on_udp = true, .send_time = "send_time"},
    {"mdp3", ROLE_FEED, .on_udp = true, .send_time = "send_time"},
};

struct recogniser {
    struct codec *codecs[CANDIDATE_COUNT];
    int time_fields[CANDIDATE_COUNT];
    struct message messages[MAX_UNIT_MESSAGES];
};

struct recogniser *recogniser_create(struct error *err)
{
    struct recogniser *recogniser = must_calloc(1, sizeof *recogniser);
    for (size_t i = 0; i < CANDIDATE_COUNT; i++) {
        if (candidates[i].role == ROLE_TAP)
            continue;
        struct codec *codec = recogniser->codecs[i] =
            codec_open(&(struct codec_settings){.protocol = candidates[i].protocol}, err);
        if (codec && candidates[i].send_time)
            recogniser->time_fields[i] = codec->want_field(codec, candidates[i].send_time, err);
        if (!codec || recogniser->time_fields[i] < 0) {
            recogniser_free(recogniser);
            return NULL;
        }
    }
    return recogniser;
}

void recogniser_free(struct recogniser *recogniser)
{
    for (size_t i = 0; recogniser && i < CANDIDATE_COUNT; i++)
        if (recogniser->codecs[i])
            recogniser->codecs[i]->close(recogniser->codecs[i]);
    free(recogniser);
}

struct text_tally {
    uint32_t readable, unreadable;
};

/* Read by the wrong layout, text fields hold binary numbers. */
static void tally_text(void *context, const char *name, const struct value *value)
{
    (void)name;
    struct text_tally *tally = context;
    if (value->kind != VALUE_TEXT)
        return;
    bool readable = value->text.length;
    for (size_t i = 0; i < value->text.length; i++)
        readable &= value->text.bytes[i] >= ' ' && value->text.bytes[i] <= '~';
    tally->readable += readable;
    tally->unreadable += !readable;
}

static uint32_t score_unit(struct codec *codec, const struct unit *unit)
{
    if (unit->malformed)
        return 0;
    if (!unit->count || unit->messages[0].flags & MESSAGE_UNKNOWN_TYPE)
        return SCORE_FRAMED;
    struct text_tally tally = {0};
    codec->each_field(codec, &unit->messages[0], tally_text, &tally);
    uint32_t texts = tally.readable + tally.unreadable;
    return SCORE_KNOWN + (texts ? SCORE_READABLE * tally.readable / texts : SCORE_READABLE / 2);
}

/* These framings have no magic number, so that zeroes would pass for a heartbeat, and much else for a packet. */
static bool is_too_vague(const struct candidate *candidate, const struct unit *unit, int64_t sent_ns)
{
    const int64_t year_2010_ns = INT64_C(1262304000) * NS_PER_S;
    if (strcmp(candidate->protocol, "mdp3") == 0)
        return sent_ns < year_2010_ns;
    return strcmp(candidate->protocol, "itch50") == 0 && !unit->count && (unit->data[0] < ' ' || unit->data[0] > '~');
}

/* False if the segment starts no whole frame. */
static bool cut_first_frame(struct codec *codec, const struct candidate *candidate, struct unit *unit)
{
    const uint8_t *start =
        strcmp(candidate->protocol, "fix") == 0 ? memmem(unit->data, unit->length, "8=FIX", 5) : NULL;
    if (start) {
        unit->length -= start - unit->data;
        unit->data = start;
    }
    int length = codec->frame(codec, unit->data, unit->length, true);
    if (length > 0)
        unit->length = length;
    return length > 0;
}

void recogniser_try(struct recogniser *recogniser, size_t index, const struct layers *layers, int64_t time_ns,
                    struct recognition *recognition)
{
    const struct candidate *candidate = &candidates[index];
    struct codec *codec = recogniser->codecs[index];
    bool on_tcp = layers->ip_protocol == IPPROTO_TCP;
    *recognition = (struct recognition){.sent_ns = TIME_NONE};
    if (on_tcp ? !candidate->on_tcp : !candidate->on_udp)
        return;
    if (candidate->role == ROLE_TAP) {
        recognition->score = layers->payload_length >= 4 && memcmp(layers->payload, "HTAP", 4) == 0 ? SCORE_CERTAIN : 0;
        return;
    }
    struct codec_flow flow = {0};
    struct unit unit = {layers->payload,        layers->payload_length, time_ns,
                        on_tcp ? NULL : layers, on_tcp ? &flow : NULL,  .messages = recogniser->messages};
    if (on_tcp && !cut_first_frame(codec, candidate, &unit)) {
        recognition->score =
            strcmp(candidate->protocol, "fix") == 0 && memmem(unit.data, unit.length, "\00135=", 4) ? SCORE_KNOWN : 0;
        return;
    }
    codec->split(codec, &unit);
    if (unit.malformed == MALFORMED_CHECKSUM || (layers->payload_missing && unit.count))
        unit.malformed = WELL_FORMED;
    uint32_t score = score_unit(codec, &unit);
    int64_t sent_ns = TIME_NONE;
    bool timed = score && unit.count && candidate->send_time &&
                 codec->time_field(codec, unit.messages, recogniser->time_fields[index], max_ns(time_ns, 0), &sent_ns);
    if (!score || is_too_vague(candidate, &unit, timed ? sent_ns : TIME_NONE))
        return;
    recognition->score = score;
    recognition->sent_ns = timed && time_ns >= 0 ? sent_ns : TIME_NONE;
}

void recogniser_sample(struct recogniser *recogniser, size_t index, const struct layers *layers,
                       struct samples *samples)
{
    if (candidates[index].role != ROLE_FEED || layers->payload_missing)
        return;
    struct unit unit = {layers->payload, layers->payload_length, 0, layers, .messages = recogniser->messages};
    recogniser->codecs[index]->split(recogniser->codecs[index], &unit);
    if (unit.malformed || !unit.numbering)
        return;
    /* Lines may pack numbered messages into datagrams differently. A numbered datagram is the same on both. */
    bool is_whole = unit.numbering == NUMBERING_UNITS;
    for (size_t i = 0; i < (is_whole ? 1 : unit.count); i++) {
        uint64_t seq = unit.first + i, number = XXH3_64bits_withSeed(&seq, sizeof seq, unit.session);
        samples->highest_seq = seq > samples->highest_seq ? seq : samples->highest_seq;
        if (!samples_want(samples, number))
            continue;
        const uint8_t *data = is_whole ? unit.data : unit.messages[i].data;
        size_t length = is_whole ? unit.length : unit.messages[i].length;
        samples_add(samples, (struct sample){number, XXH3_64bits_withSeed(data, length, number)});
    }
}
