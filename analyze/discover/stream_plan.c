#include "analyze/discover/stream_plan.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MAX_LEFT_OUT_SHOWN = 10 };

static const char *const stamp_names[] = {SWITCH_STAMP_NAMES};

static bool is_protocol(const struct planned_stream *stream, const char *protocol)
{
    return strcmp(stream->candidate->protocol, protocol) == 0;
}

static void add_service(struct stream_plan *plan, struct planned_stream *stream, size_t index)
{
    stream->services[stream->service_count++] = plan->survey->services[index];
    plan->is_planned[index] = true;
}

static enum switch_stamp stamp_to_use(const struct service *service, const struct candidate *candidate)
{
    return candidate->role == ROLE_TAP ? SWITCH_STAMP_NONE : service_stamp(service);
}

static bool fits(const struct planned_stream *stream, const struct service *service)
{
    int protocol = service_protocol(service);
    return protocol >= 0 && stream->candidate == &candidates[protocol] &&
           stream->stamp == stamp_to_use(service, stream->candidate);
}

static void add_other_lines(struct stream_plan *plan, struct planned_stream *stream)
{
    for (size_t i = 0; i < plan->survey->service_count && stream->service_count < MAX_LINES; i++) {
        const struct service *other = plan->survey->services[i];
        if (!plan->is_planned[i] && fits(stream, other) && services_carry_same_feed(stream->services[0], other)) {
            add_service(plan, stream, i);
            stream->has_lines = true;
        }
    }
}

/*
 * Each service gets a stream of its own while there is room, since IDs often repeat from one channel or session to the
 * next. Taps and FIX sessions name themselves, so they share one.
 */
static void plan_service(struct stream_plan *plan, size_t index, const struct candidate *candidate)
{
    const struct service *service = plan->survey->services[index];
    bool is_full = plan->count == MAX_STREAMS;
    bool shares = is_full || candidate->role == ROLE_TAP || strcmp(candidate->protocol, "fix") == 0;
    for (struct planned_stream *stream = plan->streams + plan->count; shares && stream-- > plan->streams;) {
        if (fits(stream, service) && !stream->has_lines && stream->service_count < MAX_PLANNED_SERVICES) {
            add_service(plan, stream, index);
            return;
        }
    }
    if (is_full)
        return;
    struct planned_stream *stream = &plan->streams[plan->count++];
    *stream = (struct planned_stream){.candidate = candidate, .stamp = stamp_to_use(service, candidate)};
    add_service(plan, stream, index);
    if (candidate->role == ROLE_FEED)
        add_other_lines(plan, stream);
}

static void name_streams(struct stream_plan *plan)
{
    static const char *const stems[] = {[ROLE_TAP] = "app", [ROLE_FEED] = "feed", [ROLE_ORDERS] = "orders"};
    size_t totals[ROLE_ORDERS + 1] = {0}, numbers[ROLE_ORDERS + 1] = {0};
    for (size_t i = 0; i < plan->count; i++)
        totals[plan->streams[i].candidate->role]++;
    for (struct planned_stream *stream = plan->streams; stream < plan->streams + plan->count; stream++) {
        enum traffic_role role = stream->candidate->role;
        if (totals[role] == 1)
            snprintf(stream->name, NAME_BYTES, "%s", stems[role]);
        else
            snprintf(stream->name, NAME_BYTES, "%s_%zu", stems[role], ++numbers[role]);
    }
}

/* Returns whether the stream has any evidence of its own, for or against. */
static bool judge_clock(struct planned_stream *stream)
{
    const struct service *service = stream->services[0];
    const struct protocol_votes *votes = &service->votes[stream->candidate - candidates];
    if (votes->ahead * 2 > votes->timed)
        stream->tai_evidence = "its packets are stamped 37 s after the time that their senders give";
    else if (stream->stamp && service->stamps_ahead * 2 > service->stamps[stream->stamp])
        stream->tai_evidence = "the switch's stamps are 37 s ahead of the capture's own times";
    return stream->tai_evidence || votes->timed;
}

static void judge_clocks(struct stream_plan *plan)
{
    bool has_evidence[MAX_STREAMS], is_ahead[STAMP_KINDS] = {0};
    for (size_t i = 0; i < plan->count; i++) {
        has_evidence[i] = plan->streams[i].candidate->role == ROLE_TAP || judge_clock(&plan->streams[i]);
        is_ahead[plan->streams[i].stamp] |= plan->streams[i].tai_evidence != NULL;
    }
    for (size_t i = 0; i < plan->count; i++)
        if (!has_evidence[i] && is_ahead[plan->streams[i].stamp])
            plan->streams[i].tai_evidence = "it is stamped in the same way as a stream that is 37 s ahead";
}

void stream_plan_make(struct stream_plan *plan, const struct survey *survey)
{
    plan->survey = survey;
    static const enum traffic_role roles[] = {ROLE_TAP, ROLE_ORDERS,
                                              ROLE_FEED}; /* feeds can be many, so they go last */
    for (size_t turn = 0; turn < sizeof roles / sizeof *roles; turn++) {
        for (size_t i = 0; i < survey->service_count; i++) {
            int protocol = service_protocol(survey->services[i]);
            if (protocol >= 0 && !plan->is_planned[i] && candidates[protocol].role == roles[turn])
                plan_service(plan, i, &candidates[protocol]);
        }
    }
    name_streams(plan);
    judge_clocks(plan);
}

static void write_filter(struct buffer *out, const struct service *service)
{
    const struct endpoint *endpoint = &service->endpoint;
    char address[INET6_ADDRSTRLEN];
    inet_ntop(endpoint->address_bytes == 4 ? AF_INET : AF_INET6, endpoint->address, address, sizeof address);
    if (endpoint->ip_protocol == IPPROTO_TCP)
        buffer_printf(out, "tcp port %u and host %s", endpoint->port, address);
    else
        buffer_printf(out, "udp dst port %u and dst host %s", endpoint->port, address);
}

static void write_selection(struct buffer *out, const struct planned_stream *stream)
{
    if (stream->has_lines) {
        buffer_printf(out, "    lines: # these carry the same messages\n");
        for (size_t i = 0; i < stream->service_count; i++) {
            buffer_printf(out, "      - {name: %c, filter: \"", (char)('a' + i));
            write_filter(out, stream->services[i]);
            buffer_printf(out, "\"}\n");
        }
        return;
    }
    bool several = stream->service_count > 1;
    buffer_printf(out, "    filter: \"");
    for (size_t i = 0; i < stream->service_count; i++) {
        buffer_printf(out, "%s%s", i ? "\n      or " : "", several ? "(" : "");
        write_filter(out, stream->services[i]);
        buffer_printf(out, "%s", several ? ")" : "");
    }
    buffer_printf(out, "\"\n");
}

static void write_stamp(struct buffer *out, const struct service *service, enum switch_stamp stamp)
{
    if (stamp)
        buffer_printf(out, "    timestamps: %s # found in %u of %u packets looked at\n", stamp_names[stamp],
                      service->stamps[stamp], service->judged);
}

static void write_stream(struct buffer *out, const struct planned_stream *stream)
{
    uint64_t packets = 0;
    for (size_t i = 0; i < stream->service_count; i++)
        packets += stream->services[i]->packets;
    buffer_printf(out, "  - name: %s # %" PRIu64 " packets\n    protocol: %s\n", stream->name, packets,
                  stream->candidate->protocol);
    if (is_protocol(stream, "mdp3") || is_protocol(stream, "ilink3") || is_protocol(stream, "sbe"))
        buffer_printf(out, "    # schema: FILE.xml # the venue's SBE schema gives every field of every message\n");
    write_selection(out, stream);
    write_stamp(out, stream->services[0], stream->stamp);
    if (stream->tai_evidence)
        buffer_printf(out, "    offset: -37s # TAI, not UTC: %s\n", stream->tai_evidence);
}

static const char *reason_left_out(const struct service *service)
{
    if (service_protocol(service) >= 0)
        return "no room for another stream";
    if (service->encrypted * 2 > service->judged)
        return "encrypted; capture it before or after TLS";
    return service->judged ? "protocol unknown" : "no payload";
}

static void write_left_out(const struct stream_plan *plan, struct buffer *out)
{
    const struct survey *survey = plan->survey;
    bool is_done[MAX_SERVICES];
    memcpy(is_done, plan->is_planned, sizeof is_done);
    for (size_t shown = 0;; shown++) {
        size_t busiest = MAX_SERVICES, left = 0;
        for (size_t i = 0; i < survey->service_count; i++) {
            left += !is_done[i];
            if (!is_done[i] &&
                (busiest == MAX_SERVICES || survey->services[i]->packets > survey->services[busiest]->packets))
                busiest = i;
        }
        if (left && shown == MAX_LEFT_OUT_SHOWN)
            buffer_printf(out, "#   and %zu more\n", left);
        if (!left || shown == MAX_LEFT_OUT_SHOWN)
            return;
        if (!shown)
            buffer_printf(out, "\n# Left out. `protocol: raw` times any packet, and a `layout` file describes a "
                               "protocol of your own.\n");
        is_done[busiest] = true;
        buffer_printf(out, "#   ");
        write_filter(out, survey->services[busiest]);
        buffer_printf(out, ": %" PRIu64 " packets, %s\n", survey->services[busiest]->packets,
                      reason_left_out(survey->services[busiest]));
    }
}

void stream_plan_write(const struct stream_plan *plan, struct buffer *out)
{
    buffer_printf(out, "streams:\n");
    for (size_t i = 0; i < plan->count; i++)
        write_stream(out, &plan->streams[i]);
    if (!plan->count) {
        buffer_printf(
            out, "  - name: traffic\n    protocol: raw # no protocol was recognised, so this takes every IP packet\n");
        write_stamp(out, &plan->survey->any, service_stamp(&plan->survey->any));
    }
    write_left_out(plan, out);
}
