#include "evidence/answer.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/units.h"
#include "collector/files/pcapng_writer.h"
#include "evidence/masking.h"

struct facts {
    const struct evidence_query *query;
    const struct finding *finding;
    const struct archive_summary *kept;
    uint32_t missing_steps;
    uint64_t packets, dropped_packets;
    bool aged; /* the rolling part starts after the journey, or so near it that packets may have gone */
};

void answer_refusal(struct evidence_result *result, enum evidence_outcome outcome, const char *message)
{
    static const char *const names[EVIDENCE_OUTCOMES] = {"found",     "partial", "aged_out", "not_found",
                                                         "too_large", "busy",    "disabled"};
    *result = (struct evidence_result){.outcome = outcome, .report = cJSON_CreateObject()};
    json_add_text(result->report, "outcome", names[outcome]);
    json_add_text(result->report, "message", message);
    cJSON_AddArrayToObject(result->report, "warnings");
    cJSON_AddArrayToObject(result->report, "steps");
}

static void append_step_names(struct buffer *out, const struct path_settings *path, uint32_t steps)
{
    for (size_t step = 0; step < path->step_count; step++)
        if (steps >> step & 1)
            buffer_printf(out, "%s%s", steps & ((1U << step) - 1) ? ", " : "", path->steps[step].name);
}

static void append_cause(struct buffer *out, const struct facts *facts)
{
    const struct finding *finding = facts->finding;
    if (finding->failed)
        buffer_printf(out, "cannot be decoded: %s", finding->err.text);
    else if (facts->aged)
        buffer_printf(out,
                      "have aged out: the rolling capture reaches back to %s, and a larger evidence.size keeps more",
                      format_instant(facts->kept->events.begin_ns).text);
    else if (finding->excerpt.damaged)
        buffer_printf(out, "were not found: the rolling capture is damaged there");
    else if (facts->dropped_packets)
        buffer_printf(out, "were not found: the disk was slow or full, and %" PRIu64 " packets were left out near them",
                      facts->dropped_packets);
    else if (finding->overwhelmed)
        buffer_printf(out, "were not found within the %s of traffic that a search may read",
                      format_size(MAX_EXCERPT_BYTES).text);
    else if (!finding->excerpt.count)
        buffer_printf(out, "were not found: the rolling capture has nothing from that time");
    else
        buffer_printf(out, "were not found: they no longer decode as they did, as after a change of config");
}

static enum evidence_outcome judge(const struct facts *facts, struct buffer *message)
{
    if (facts->finding->too_large) {
        buffer_printf(message, "A margin of %s holds more than the %s that an export may: choose a smaller one",
                      format_duration(facts->query->margin_ns).text, format_size(MAX_EXPORT_BYTES).text);
        return EVIDENCE_TOO_LARGE;
    }
    if (!facts->missing_steps) {
        buffer_printf(message, "Found the packets of every step that was seen");
        return EVIDENCE_FOUND;
    }
    if (facts->finding->located.steps) {
        buffer_printf(message, "The packets of ");
        append_step_names(message, facts->query->path, facts->missing_steps);
        buffer_printf(message, " ");
        append_cause(message, facts);
        return EVIDENCE_PARTIAL;
    }
    buffer_printf(message, "This journey's packets ");
    append_cause(message, facts);
    return facts->aged && !facts->finding->failed ? EVIDENCE_AGED_OUT : EVIDENCE_NOT_FOUND;
}

static void add_warnings(cJSON *warnings, const struct facts *facts)
{
    const struct evidence_query *query = facts->query;
    const struct finding *finding = facts->finding;
    bool corrected = false;
    for (size_t step = 0; step < query->path->step_count; step++)
        corrected |= query->times_ns[step] != TIME_NONE && query->corrections_ns[step];
    if (corrected)
        json_add_text(warnings, NULL, "The journey's times were corrected for a clock offset; the packets' are not");
    if (!finding->decodes_alone)
        json_add_text(warnings, NULL, "Alone, these packets do not give every step again: add a margin");
    if (!query->margin_ns)
        return;
    if (facts->kept->has_rolled && search_window(query).begin_ns - query->margin_ns < facts->kept->events.begin_ns)
        json_add_text(warnings, NULL, "The margin reaches past the rolling capture: of that part, only pins are left");
    if (facts->dropped_packets || finding->excerpt.damaged)
        json_add_text(warnings, NULL, "The margin may lack packets that the disk did not take or keep");
}

static void add_steps(cJSON *steps, const struct facts *facts)
{
    const struct finding *finding = facts->finding;
    for (size_t step = 0; step < facts->query->path->step_count; step++) {
        const cJSON *message = finding->located.messages[step];
        cJSON *item = json_add_object(steps, NULL);
        json_add_text(item, "name", facts->query->path->steps[step].name);
        cJSON_AddBoolToObject(item, "found", message != NULL);
        json_add_text(item, "type", cJSON_GetStringValue(cJSON_GetObjectItem(message, "type")));
        cJSON_AddItemToObject(item, "fields",
                              message ? cJSON_Duplicate(cJSON_GetObjectItem(message, "fields"), true)
                                      : cJSON_CreateNull());
        cJSON *frames = cJSON_AddArrayToObject(item, "frames");
        for (size_t i = 0, frame = 0; i < finding->excerpt.count; i++) {
            frame += finding->roles[i] != 0;
            if (finding->roles[i] >> step & 1)
                json_add_count(frames, NULL, frame);
        }
    }
}

static void append_step_times(struct buffer *out, const struct evidence_query *query, uint32_t steps)
{
    for (size_t step = 0; step < query->path->step_count; step++)
        if (steps >> step & 1)
            buffer_printf(out, "%s%s at %s", steps & ((1U << step) - 1) ? ", " : "", query->path->steps[step].name,
                          format_instant(query->times_ns[step]).text);
}

static const char *packet_comment(struct buffer *text, const struct evidence_query *query, uint32_t role,
                                  uint8_t masking)
{
    text->length = 0;
    if (role & ROLE_COUNTED) {
        append_step_times(text, query, role);
    } else if (role & ROLE_STEPS) {
        buffer_printf(text, "a copy of ");
        append_step_names(text, query->path, role);
    } else if (role & ROLE_CONTEXT) {
        buffer_printf(text, "needed to decode the TCP stream");
    }
    if (masking)
        buffer_printf(text, "%smasked: %s", text->length ? "; " : "",
                      masking & MASKED_UNKNOWN ? "part of a message that cannot be read" : "a secret");
    return text->length ? buffer_text(text) : NULL;
}

static void write_pcapng(struct buffer *out, const struct facts *facts, const char *message, const uint8_t *maskings)
{
    const struct evidence_query *query = facts->query;
    struct buffer text = {0};
    buffer_printf(&text, "Journey ");
    text_append_printable(&text, query->ids[0].bytes, query->ids[0].length);
    buffer_printf(&text, " of path %s, margin %s: ", query->path->name, format_duration(query->margin_ns).text);
    append_step_times(&text, query, steps_seen(query));
    buffer_printf(&text, ". %s.", message);
    struct pcapng_writer *writer = pcapng_writer_open_buffer(out, buffer_text(&text));
    struct error err;
    for (size_t i = 0; i < facts->finding->excerpt.count; i++)
        if (facts->finding->roles[i])
            pcapng_writer_add(writer, &facts->finding->packets[i],
                              packet_comment(&text, query, facts->finding->roles[i], maskings[i]), &err);
    pcapng_writer_close(writer, &err);
    buffer_free(&text);
}

/* Packets that cannot be masked are not given out. */
static void export_packets(struct evidence_result *result, const struct facts *facts, const struct stream_list *streams,
                           const char *message)
{
    const struct finding *finding = facts->finding;
    uint8_t *maskings = must_calloc(finding->excerpt.count + 1, 1);
    struct error err;
    if (mask_packets(streams, finding->packets, finding->roles, finding->excerpt.count, maskings, &err)) {
        error_prefix(&err, "This journey's packets cannot be masked");
        cJSON_Delete(result->report);
        answer_refusal(result, EVIDENCE_NOT_FOUND, err.text);
    } else {
        write_pcapng(&result->pcapng, facts, message, maskings);
    }
    free(maskings);
}

void answer_from_finding(struct evidence_result *result, const struct evidence_query *query,
                         const struct finding *finding, const struct archive_summary *kept,
                         const struct evidence_options *options)
{
    struct facts facts = {query, finding, kept, steps_seen(query) & ~finding->located.steps};
    const int64_t lateness_ns = options->lateness_ns;
    facts.aged = !window_is_empty(kept->events) &&
                 search_window(query).begin_ns < kept->events.begin_ns + (kept->has_rolled ? NEAR_NS : -lateness_ns);
    for (size_t i = 0; i < finding->excerpt.count; i++) {
        const struct excerpt_packet *packet = &finding->excerpt.packets[i];
        facts.packets += finding->roles[i] != 0;
        facts.dropped_packets += packet->record->index ? 0 : packet->chunk->dropped;
    }
    struct buffer message = {0};
    enum evidence_outcome outcome = judge(&facts, &message);
    answer_refusal(result, outcome, buffer_text(&message));
    json_add_count(result->report, "packets", facts.packets);
    json_add_count(result->report, "dropped_packets", facts.dropped_packets);
    if (outcome == EVIDENCE_FOUND || outcome == EVIDENCE_PARTIAL) {
        add_warnings(cJSON_GetObjectItem(result->report, "warnings"), &facts);
        add_steps(cJSON_GetObjectItem(result->report, "steps"), &facts);
        if (query->want_pcapng)
            export_packets(result, &facts, options->streams, buffer_text(&message));
    }
    buffer_free(&message);
}
