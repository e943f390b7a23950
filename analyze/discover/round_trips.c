#include "analyze/discover/round_trips.h"

#include <string.h>

#include "base/memory.h"

enum { KIND_NEW, KIND_CANCEL, KIND_REPLACE, MAX_REPLY_TYPES = 4 };

struct dialogue {
    const char *protocol, *id;
    bool has_sides; /* its letters mean different things from client and server */
    struct exchange {
        const char *request, *replies[MAX_REPLY_TYPES];
    } kinds[REQUEST_KINDS];
};

static const struct dialogue dialogues[] = {
    {"fix", "ClOrdID", false, {{"D", {"8"}}, {"F", {"8", "9"}}, {"G", {"8", "9"}}}},
    {"ouch42", "token", true, {{"O", {"A", "J"}}, {"X", {"C", "P", "I"}}, {"U", {"U", "J"}}}},
    {"ouch50", "user_ref", true, {{"O", {"A", "J"}}, {"X", {"C", "P", "I"}}, {"U", {"U", "J"}}}},
    {"boe", "cl_ord_id", false, {{"0x38", {"0x25", "0x26"}}, {"0x39", {"0x2A", "0x2B"}}, {"0x3A", {"0x27", "0x29"}}}},
    {"ilink3", "ClOrdID", false, {{"514", {"522", "523"}}, {"516", {"534", "535"}}, {"515", {"531", "536"}}}},
};

static const struct dialogue *dialogue_of(const struct planned_stream *stream)
{
    for (size_t i = 0; i < COUNT_OF(dialogues); i++)
        if (strcmp(dialogues[i].protocol, stream->candidate->protocol) == 0)
            return &dialogues[i];
    return NULL;
}

static bool is_fix(const struct dialogue *dialogue)
{
    return strcmp(dialogue->protocol, "fix") == 0;
}

bool is_order_request(const struct planned_stream *stream, const char *type)
{
    const struct dialogue *dialogue = dialogue_of(stream);
    for (size_t kind = 0; dialogue && kind < REQUEST_KINDS; kind++)
        if (strcmp(dialogue->kinds[kind].request, type) == 0)
            return true;
    return false;
}

struct fix_facts {
    int comp_ids;
    bool is_new;
};

static void note_fix_field(void *context, const char *name, const struct value *value)
{
    struct fix_facts *facts = context;
    facts->comp_ids += strcmp(name, "SenderCompID") == 0 || strcmp(name, "TargetCompID") == 0;
    facts->is_new |= strcmp(name, "ExecType") == 0 && value->text.length == 1 && value->text.bytes[0] == '0';
}

void order_tally_add(struct order_tally *tally, const struct planned_stream *stream, struct codec *codec,
                     const struct message *message, const char *type)
{
    const struct dialogue *dialogue = dialogue_of(stream);
    bool counted = false;
    for (size_t kind = 0; dialogue && kind < REQUEST_KINDS; kind++) {
        const struct exchange *exchange = &dialogue->kinds[kind];
        bool is_request = strcmp(exchange->request, type) == 0, is_reply = false;
        for (const char *const *reply = exchange->replies; *reply; reply++)
            is_reply |= strcmp(*reply, type) == 0;
        tally->requests[kind] += is_request;
        tally->replies[kind] += is_reply;
        counted |= is_request || is_reply;
    }
    if (counted && is_fix(dialogue) && !tally->has_exec_type_new) {
        struct fix_facts facts = {0};
        codec->each_field(codec, message, note_fix_field, &facts);
        tally->lacks_comp_ids |= facts.comp_ids < 2;
        tally->has_exec_type_new = facts.is_new;
    }
}

static void write_id(struct buffer *out, const struct order_tally *tally, const struct dialogue *dialogue,
                     const char *comp_id)
{
    if (is_fix(dialogue) && !tally->lacks_comp_ids)
        buffer_printf(out, ", id: [%s, %s]}\n", comp_id, dialogue->id);
    else
        buffer_printf(out, ", id: %s}\n", dialogue->id);
}

static void write_round_trip(const struct order_tally *tally, const struct planned_stream *stream, size_t kind,
                             bool qualify, struct buffer *out)
{
    static const char *const requests[REQUEST_KINDS] = {"order", "cancel", "replace"};
    const struct dialogue *dialogue = dialogue_of(stream);
    const struct exchange *exchange = &dialogue->kinds[kind];
    bool needs_sides = dialogue->has_sides && kind == KIND_REPLACE;
    buffer_printf(out, "  - name: %s%s%s_to_ack\n    timeout: 5s\n    steps:\n", qualify ? stream->name : "",
                  qualify ? "." : "", requests[kind]);
    buffer_printf(out, "      - {name: %s, stream: %s, type: \"%s\"%s", requests[kind], stream->name, exchange->request,
                  needs_sides ? ", where: {from: client}" : "");
    write_id(out, tally, dialogue, "SenderCompID");
    buffer_printf(out, "      - {name: ack, stream: %s, type: [", stream->name);
    for (const char *const *reply = exchange->replies; *reply; reply++)
        buffer_printf(out, "%s\"%s\"", reply == exchange->replies ? "" : ", ", *reply);
    buffer_printf(out, "]%s", needs_sides ? ", where: {from: server}" : "");
    if (kind == KIND_NEW && tally->has_exec_type_new) /* accepted or rejected: a fill is no second acknowledgement */
        buffer_printf(out, ", where: {ExecType: [\"0\", \"8\"]}");
    write_id(out, tally, dialogue, "TargetCompID");
}

size_t round_trip_count(const struct order_tally *tally)
{
    size_t count = 0;
    for (size_t kind = 0; kind < REQUEST_KINDS; kind++)
        count += tally->requests[kind] && tally->replies[kind];
    return count;
}

void round_trips_write(const struct order_tally *tally, const struct planned_stream *stream, bool qualify,
                       struct buffer *out)
{
    for (size_t kind = 0; kind < REQUEST_KINDS; kind++)
        if (tally->requests[kind] && tally->replies[kind])
            write_round_trip(tally, stream, kind, qualify, out);
}
