#include "analyze/discover/round_trips.h"

#include <string.h>

#include "analyze/discover/stream_text.h"

enum { KIND_NEW, KIND_CANCEL, KIND_REPLACE, MAX_REPLY_TYPES = 4 };

struct dialogue {
    const char *protocol, *id;
    bool has_sides; /* its letters mean different things from client and server */
    struct exchange {
        const char *request, *replies[MAX_REPLY_TYPES];
    } kinds[REQUEST_KINDS];
    /* The types that reject any request by its number, as a list's items, and the request's field with that number. */
    const char *rejects, *number;
};

static const struct dialogue dialogues[] = {
    {"fix", "ClOrdID", false, {{"D", {"8"}}, {"F", {"8", "9"}}, {"G", {"8", "9"}}}, "\"3\", \"j\"", "seq"},
    {"ouch42", "token", true, {{"O", {"A", "J"}}, {"X", {"C", "P", "I"}}, {"U", {"U", "J"}}}},
    {"ouch50", "user_ref", true, {{"O", {"A", "J"}}, {"X", {"C", "P", "I"}}, {"U", {"U", "J"}}}},
    {"boe", "cl_ord_id", false, {{"0x38", {"0x25", "0x26"}}, {"0x39", {"0x2A", "0x2B"}}, {"0x3A", {"0x27", "0x29"}}}},
    {"ilink3",
     "ClOrdID",
     false,
     {{"514", {"522", "523"}}, {"516", {"534", "535"}}, {"515", {"531", "536"}}},
     "\"521\"",
     "SeqNum"},
};

static const struct dialogue *dialogue_of(const struct candidate *candidate)
{
    for (size_t i = 0; i < COUNT_OF(dialogues); i++)
        if (strcmp(dialogues[i].protocol, candidate->protocol) == 0)
            return &dialogues[i];
    return NULL;
}

const char *new_order_type(const struct candidate *candidate)
{
    return dialogue_of(candidate)->kinds[KIND_NEW].request;
}

const char *order_id_field(const struct candidate *candidate)
{
    return dialogue_of(candidate)->id;
}

static bool is_fix(const struct dialogue *dialogue)
{
    return strcmp(dialogue->protocol, "fix") == 0;
}

/* Each order of a FIX list is acknowledged as a single one is. */
static bool is_order_list(const struct dialogue *dialogue, const char *type)
{
    return is_fix(dialogue) && strcmp(type, "E") == 0;
}

static bool asks(const struct dialogue *dialogue, size_t kind, const char *type)
{
    return strcmp(dialogue->kinds[kind].request, type) == 0 || (kind == KIND_NEW && is_order_list(dialogue, type));
}

static bool answers(const struct dialogue *dialogue, size_t kind, const char *type)
{
    for (const char *const *reply = dialogue->kinds[kind].replies; *reply; reply++)
        if (strcmp(*reply, type) == 0)
            return true;
    return false;
}

struct text_search {
    const char *field, *text;
    bool found;
};

static void compare_field(void *context, const char *name, const struct value *value)
{
    struct text_search *search = context;
    search->found |= strcmp(name, search->field) == 0 && value->kind == VALUE_TEXT &&
                     value->text.length == strlen(search->text) &&
                     memcmp(value->text.bytes, search->text, value->text.length) == 0;
}

static bool has_text(const struct sighting *sighting, const char *field, const char *text)
{
    struct text_search search = {field, text};
    sighting->codec->each_field(sighting->codec, sighting->message, compare_field, &search);
    return search.found;
}

static enum order_role role_in(const struct dialogue *dialogue, const struct sighting *sighting)
{
    bool is_request = false, is_reply = false;
    for (size_t kind = 0; kind < REQUEST_KINDS; kind++) {
        is_request |= asks(dialogue, kind, sighting->type);
        is_reply |= answers(dialogue, kind, sighting->type);
    }
    if (is_request && is_reply)
        is_request = has_text(sighting, "from", "client");
    return is_request ? ORDER_REQUEST : is_reply ? ORDER_REPLY : ORDER_OTHER;
}

bool is_order_request(const struct sighting *sighting)
{
    const struct dialogue *dialogue = dialogue_of(sighting->candidate);
    return dialogue && role_in(dialogue, sighting) == ORDER_REQUEST;
}

void order_tally_add(struct order_tally *tally, const struct sighting *sighting)
{
    const struct dialogue *dialogue = dialogue_of(sighting->candidate);
    if (!dialogue)
        return;
    enum order_role role = role_in(dialogue, sighting);
    order_connections_add(&tally->connections, sighting, role);
    for (size_t kind = 0; kind < REQUEST_KINDS; kind++) {
        tally->requests[kind] += role == ORDER_REQUEST && asks(dialogue, kind, sighting->type);
        tally->replies[kind] += role == ORDER_REPLY && answers(dialogue, kind, sighting->type);
    }
    tally->has_lists |= is_order_list(dialogue, sighting->type);
    if (role == ORDER_REPLY && is_fix(dialogue) && !tally->has_exec_type_new)
        tally->has_exec_type_new = has_text(sighting, "ExecType", "0");
}

/* What the round trips of one protocol share. */
struct writer {
    const struct order_tally *tally;
    const struct dialogue *dialogue;
    const char *prefix, *streams;
    session_key key;
};

static void write_round_trip(const struct writer *writer, size_t kind, struct buffer *out)
{
    static const char *const requests[REQUEST_KINDS] = {"order", "cancel", "replace"};
    const struct dialogue *dialogue = writer->dialogue;
    const struct exchange *exchange = &dialogue->kinds[kind];
    bool needs_sides = dialogue->has_sides && kind == KIND_REPLACE;
    buffer_printf(
        out, "  - name: %s%s%s_to_ack%s\n    timeout: 5s\n    steps:\n", writer->prefix, *writer->prefix ? "." : "",
        requests[kind],
        writer->key ? "" : " # only their connections tell its sessions apart, so an answer on a later one is missed");
    buffer_printf(out, "      - {name: %s, stream: %s, type: ", requests[kind], writer->streams);
    buffer_printf(out, kind == KIND_NEW && writer->tally->has_lists ? "[\"%s\", \"E\"]" : "\"%s\"", exchange->request);
    buffer_printf(out, "%s, id: ", needs_sides ? ", where: {from: client}" : "");
    session_key_write(writer->key, ORDER_REQUEST, dialogue->id, out);
    buffer_printf(out, "}\n      - {name: ack, stream: %s, type: [", writer->streams);
    for (const char *const *reply = exchange->replies; *reply; reply++)
        buffer_printf(out, "%s\"%s\"", reply == exchange->replies ? "" : ", ", *reply);
    if (dialogue->rejects)
        buffer_printf(out, ", %s", dialogue->rejects);
    buffer_printf(out, "]%s", needs_sides ? ", where: {from: server}" : "");
    if (kind == KIND_NEW && writer->tally->has_exec_type_new) /* a fill is no second acknowledgement */
        buffer_printf(out, ", where: {ExecType: [\"0\", \"8\"]}");
    buffer_printf(out, ", id: ");
    session_key_write(writer->key, ORDER_REPLY, dialogue->id, out);
    buffer_printf(out, "}\n");
}

/* Whether or not the capture has such a reject, since live traffic will. */
static void write_reject_lookups(const struct writer *writer, struct buffer *out)
{
    const struct dialogue *dialogue = writer->dialogue;
    const session_key key = is_fix(dialogue) ? session_key_with_comp_ids(writer->key) : writer->key;
    /* Either side of a FIX connection may reject, and both count alike. */
    const bool needs_side = is_fix(dialogue) && !key;
    buffer_printf(out,
                  "  - name: %s # of the request that a session or business reject names by its number\n"
                  "    stream: %s\n    type: [%s]\n    key: ",
                  dialogue->id, writer->streams, dialogue->rejects);
    session_key_write(key, ORDER_REPLY, needs_side ? "TargetCompID, RefSeqNum" : "RefSeqNum", out);
    buffer_printf(out, "\n    learn: [{type: [%s", is_fix(dialogue) ? "\"E\", " : "");
    for (size_t kind = 0; kind < REQUEST_KINDS; kind++)
        buffer_printf(out, "%s\"%s\"", kind ? ", " : "", dialogue->kinds[kind].request);
    buffer_printf(out, "], key: ");
    session_key_write(key, ORDER_REQUEST, needs_side ? "SenderCompID, seq" : dialogue->number, out);
    buffer_printf(out, ", value: %s}]\n    scope: stream\n    keep: 1m\n    default: none # it rejects no order\n",
                  dialogue->id);
    if (is_fix(dialogue))
        buffer_printf(out, "  - {name: ClOrdID, stream: %s, type: j, from: BusinessRejectRefID}\n", writer->streams);
    if (writer->tally->has_exec_type_new)
        buffer_printf(out,
                      "  - {name: ExecType, stream: %s, type: [%s], key: MsgType, values: {\"3\": \"8\", j: \"8\"}}"
                      " # rejected\n",
                      writer->streams, dialogue->rejects);
}

static bool has_round_trip(const struct order_tally *tally, size_t kind)
{
    return tally->requests[kind] && tally->replies[kind];
}

static bool has_round_trips(const struct order_tally *tally)
{
    return has_round_trip(tally, KIND_NEW) || has_round_trip(tally, KIND_CANCEL) || has_round_trip(tally, KIND_REPLACE);
}

void round_trips_write(const struct order_tally *tallies, const struct stream_plan *plan, struct buffer *out,
                       struct buffer *lookups)
{
    size_t protocols = 0;
    for (size_t i = 0; i < CANDIDATE_COUNT; i++)
        protocols += has_round_trips(&tallies[i]);
    for (size_t i = 0; i < CANDIDATE_COUNT; i++) {
        const struct dialogue *dialogue = dialogue_of(&candidates[i]);
        if (!dialogue || !has_round_trips(&tallies[i]))
            continue;
        struct buffer streams = {0};
        stream_text_write_names(plan, &candidates[i], &streams);
        struct writer writer = {&tallies[i], dialogue, protocols > 1 ? dialogue->protocol : "", buffer_text(&streams),
                                session_key_choose(&tallies[i].connections, is_fix(dialogue))};
        for (size_t kind = 0; kind < REQUEST_KINDS; kind++)
            if (has_round_trip(&tallies[i], kind))
                write_round_trip(&writer, kind, out);
        if (dialogue->rejects)
            write_reject_lookups(&writer, lookups);
        buffer_free(&streams);
    }
}
