#include "correlate/results/warnings.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/units.h"

static const char *known_offset(int64_t seconds)
{
    switch (llabs(seconds)) {
    case 37:
        return ", as TAI differs from UTC";
    case 18:
        return ", as GPS time differs from UTC";
    default:
        return seconds % 1800 == 0 ? ", as local time differs from UTC" : "";
    }
}

static bool has_wrong_clock(const struct health *health)
{
    for (size_t i = 0; i < health->clock_count; i++)
        if (health->clocks[i].apparent_ns)
            return true;
    return false;
}

static bool has_marks(const struct health *health, size_t path)
{
    for (size_t step = 0; step < health->path_settings->items[path].step_count; step++)
        if (health->paths[path].steps[step].origin.software)
            return true;
    return false;
}

/* Where every host seems to be behind by just that, it is the wire that keeps another time scale. */
static bool is_time_scale(const struct health *health, int64_t offset_ns)
{
    const int64_t seconds = (llabs(offset_ns) + NS_PER_S / 2) / NS_PER_S;
    for (size_t i = 0; i < health->sender_count; i++) {
        size_t at = 0;
        while (at < health->clock_count && strcmp(health->clocks[at].host, health->senders[i].host) != 0)
            at++;
        if (health->senders[i].marks && (at == health->clock_count || health->clocks[at].apparent_ns >= 0))
            return false;
    }
    return seconds == 37 || seconds == 18;
}

static void warn_of_offset(const struct health *health, const struct path_settings *path, size_t step,
                           int64_t offset_ns)
{
    const size_t giver = path_giver_of(path, step);
    const struct stream_settings *streams = health->stream_settings->items;
    const char *own = streams[stream_set_next(&path->steps[step].match.streams, 0)].name,
               *other = streams[stream_set_next(&path->steps[giver].match.streams, 0)].name;
    int64_t seconds = (llabs(offset_ns) + NS_PER_S / 2) / NS_PER_S;
    if (own != other && seconds && llabs(llabs(offset_ns) - seconds * NS_PER_S) < NS_PER_S / 10) {
        log_warning("path %s: stream %s is %" PRId64 " s ahead of stream %s%s, so events of step %s join no journey; "
                    "set 'offset: -%" PRId64 "s' on stream %s",
                    path->name, offset_ns > 0 ? own : other, seconds, offset_ns > 0 ? other : own,
                    known_offset(seconds), path->steps[step].name, seconds, offset_ns > 0 ? own : other);
        return;
    }
    log_warning("path %s: events of step %s come about %s %s step %s with the same ID, beyond the path's timeout; "
                "raise 'timeout', or set 'offset' if a clock is wrong",
                path->name, path->steps[step].name, format_duration(llabs(offset_ns)).text,
                offset_ns > 0 ? "after" : "before", path->steps[giver].name);
}

static void warn_of_step(warned_set *warned, const struct health *health, size_t index, size_t step, bool is_final)
{
    enum { ENOUGH_STRAYS = 100 };
    const struct path_settings *path = &health->path_settings->items[index];
    const struct step_health *seen = &health->paths[index].steps[step];
    const struct stream_set *streams = &path->steps[step].match.streams;
    const size_t stream = stream_set_next(streams, 0);
    uint64_t messages = 0;
    EACH_STREAM(each, streams)
        messages += health->streams[each].feed.messages;
    if (warn_once(warned, 0, is_final && !seen->events && messages))
        log_warning("path %s: step %s matched none of the %" PRIu64 " messages of stream %s%s; compare its 'type', "
                    "'where' and 'id' with 'hopstitch decode'",
                    path->name, path->steps[step].name, messages, health->stream_settings->items[stream].name,
                    stream_set_next(streams, stream + 1) < MAX_STREAMS ? " and its others" : "");
    if (step == 0 || seen->strays <= seen->events / 2 || (!is_final && seen->strays < ENOUGH_STRAYS))
        return;
    /* A host's wrong clock has a warning of its own, and a delay is no offset. */
    const bool has_wrong_host = has_wrong_clock(health) && has_marks(health, index);
    if ((has_wrong_host || (!is_final && health->paths[index].has_odd_marks)) &&
        !is_time_scale(health, seen->stray_offset_ns))
        return;
    /* An ID that was kept through `match: last_before` is no one message's, so it shows no offset. */
    const struct step_settings *giver = &path->steps[path_giver_of(path, step)];
    if (warn_once(warned, 1,
                  llabs(seen->stray_offset_ns) > path->timeout_ns && giver->match.becomes != giver->match.id))
        warn_of_offset(health, path, step, seen->stray_offset_ns);
    bool is_first_to_fail = !(*warned & 2) && !health->paths[index].counters.late &&
                            health->paths[index].steps[step - 1].strays < health->paths[index].steps[step - 1].events;
    if (warn_once(warned, 2, is_final && seen->strays == seen->events && is_first_to_fail))
        log_warning("path %s: none of the %" PRIu64 " events of step %s joined a journey; compare its 'id' with that "
                    "of the step before in 'hopstitch decode', and check the clocks",
                    path->name, seen->events, path->steps[step].name);
}

static void warn_of_path(warned_set *warned, const struct path_settings *path, const struct path_health *health,
                         bool is_final)
{
    const struct path_counters *counters = &health->counters;
    if (warn_once(warned, 0, counters->missed))
        log_warning("path %s: %" PRIu64
                    " events came too late and were left out, or their senders were not heard; see that "
                    "hoptapd runs and keeps up, raise 'lateness', or set 'offset' on a stream whose clock is wrong",
                    path->name, counters->missed);
    if (warn_once(warned, 1, counters->closed_early || counters->evicted))
        log_warning("path %s: too much was open at once: %" PRIu64 " journeys were closed early and %" PRIu64
                    " events dropped; shorten 'timeout' or raise 'max_open'",
                    path->name, counters->closed_early, counters->evicted);
    if (warn_once(warned, 2, counters->without_id))
        log_warning("path %s: %" PRIu64 " messages of a step's type lacked a field of its 'id', 'becomes' or 'time', "
                    "or had an ID of more than %d bytes; compare the steps with 'hopstitch decode'",
                    path->name, counters->without_id, MAX_ID_BYTES);
    for (size_t i = 0; is_final && counters->joined && i < path_value_count(path); i++)
        if (warn_once(warned, 4 + i, !(health->values_seen >> i & 1)))
            log_warning("path %s: no message of its steps had the field '%s' that '%s' names; 'hopstitch decode' shows "
                        "their fields",
                        path->name, path_value_name(path, i), i < path->dimension_count ? "by" : "fields");
    if (warn_once(warned, 4 + MAX_PATH_VALUES, counters->doubtful_reasons))
        log_warning("path %s: there were too many losses or incomplete journeys to match them all, so %" PRIu64
                    " journeys may read no_reply wrongly; see the streams' own counters of losses",
                    path->name, counters->doubtful_reasons);
    for (size_t i = 0; i + 1 < path->step_count; i++)
        if (warn_once(warned, 5 + MAX_PATH_VALUES,
                      health->hops[i].negative_on_one_clock && !path_hop_is_inferred(path, i)))
            log_warning("path %s: %" PRIu64 " hops from %s to %s are negative, though one clock timed both ends; most "
                        "likely IDs collide, as when several sessions count alike: add 'connection', or the field that "
                        "names the session, to the steps' 'id'",
                        path->name, health->hops[i].negative_on_one_clock, path->steps[i].name,
                        path->steps[i + 1].name);
    bool coarse = false;
    for (size_t i = 0; i < path->step_count; i++)
        coarse |= health->hops[i].coarse;
    if (warn_once(warned, 3, coarse))
        log_warning("path %s: some hops are coarse, as their packets were stamped when polled; use a NIC with "
                    "timestamps, or a switch's with 'timestamps'",
                    path->name);
}

static void warn_of_clock(warned_set *warned, const struct clock_health *clock)
{
    if (warn_once(warned, 1, clock->apparent_ns)) {
        log_warning("clock fault: host %s %s about %s %s; synchronise it, or give it an 'offset' under 'hosts'",
                    clock->host, clock->fault ? "is" : "was for a time",
                    format_duration(llabs(clock->apparent_ns)).text, clock->apparent_ns > 0 ? "ahead" : "behind");
    }
    if (!warn_once(warned, 0, (clock->fault || clock->faults) && !clock->apparent_ns))
        return;
    if (!clock->fault)
        log_warning("clock fault: for a time, the marks of host %s came before their causes or after their effects; "
                    "check its clock's synchronisation",
                    clock->host);
    else if (clock->has_low && clock->has_high && clock->low_ns > clock->high_ns)
        log_warning("clock fault: no one offset of host %s fits the wire, so its clock drifts or stepped by at least "
                    "%s; check its synchronisation",
                    clock->host, format_duration(clock->low_ns - clock->high_ns).text);
    else
        log_warning("clock fault: host %s is at least %s %s the wire; synchronise it, or give it an 'offset' or "
                    "'correct: true' under 'hosts'",
                    clock->host, format_duration(clock->low_ns > 0 ? clock->low_ns : -clock->high_ns).text,
                    clock->low_ns > 0 ? "ahead of" : "behind");
}

/* Such a line is both first and missing, since its numbers come too late to be copies. */
static void warn_of_slow_line(warned_set *warned, const struct stream_settings *settings,
                              const struct stream_health *stream)
{
    for (size_t i = 0; settings->has_lines && i < settings->line_count; i++) {
        const struct line_counters *line = &stream->lines[i].counters;
        if (warn_once(warned, 16,
                      line->first > stream->feed.messages / 4 && line->missing > stream->feed.messages / 4 &&
                          stream->feed.restarts + stream->feed.resends && stream->feed.copies < line->first / 4))
            log_warning("stream %s: its lines seem to be more than 'lateness' apart, so their messages count twice; "
                        "raise 'lateness'",
                        settings->name);
    }
}

/* Where two lines each carry much that the other seems not to, their destinations have failed to pair. */
static void warn_of_unpaired(struct warnings *warnings, const struct health *health)
{
    enum { ENOUGH_MESSAGES = 100 };
    const struct channel_health *channel = health->channels, *end = channel + health->channel_count;
    while (channel < end) {
        const size_t stream = channel->stream;
        const struct stream_settings *settings = &health->stream_settings->items[stream];
        uint64_t alone[MAX_LINES] = {0};
        for (; channel < end && channel->stream == stream; channel++) {
            size_t known = 0, line = 0;
            for (size_t i = 0; i < settings->line_count; i++)
                if (channel->lines[i].address[0] && !known++)
                    line = i;
            alone[line] += known == 1 ? channel->counters.messages : 0;
        }
        size_t lonely_lines = 0;
        for (size_t i = 0; i < MAX_LINES; i++)
            lonely_lines += alone[i] >= ENOUGH_MESSAGES && alone[i] > health->streams[stream].feed.messages / 8;
        if (warn_once(&warnings->streams[stream], 17, lonely_lines > 1 && !settings->channels))
            log_warning("stream %s: many destinations of its lines have found no partner, so their messages may count "
                        "twice; raise 'lateness' if the lines are further apart than that, or list the 'channels'",
                        settings->name);
    }
}

void warnings_print(struct warnings *warnings, const struct health *health, bool is_final)
{
    warn_of_layers(&warnings->layers, &health->layers);
    uint64_t shed = 0;
    for (size_t i = 0; i < health->stream_settings->count; i++) {
        warn_of_stream(&warnings->streams[i], &health->stream_settings->items[i], &health->streams[i].decoding,
                       is_final);
        warn_of_slow_line(&warnings->streams[i], &health->stream_settings->items[i], &health->streams[i]);
        shed += health->streams[i].feed.shed;
    }
    warn_of_unpaired(warnings, health);
    if (warn_once(&warnings->general, 0, shed))
        log_warning("correlation cannot keep up, and has shed %" PRIu64 " messages; give 'correlators' more cores",
                    shed);
    if (warn_once(&warnings->general, 2, health->packets.shed_packets))
        log_warning("decoding cannot keep up, and has shed %" PRIu64
                    " packets; give the sources and 'correlators' more cores",
                    health->packets.shed_packets);
    if (warn_once(&warnings->general, 1, health->packets.clock_steps))
        log_warning("event time went back and stayed there, which closed all open journeys; a clock was set back, or "
                    "the streams' clocks differ and one needs an 'offset'");
    for (size_t i = 0; i < health->path_settings->count; i++) {
        for (size_t step = 0; step < health->path_settings->items[i].step_count; step++)
            warn_of_step(&warnings->steps[i][step], health, i, step, is_final);
        warn_of_path(&warnings->paths[i], &health->path_settings->items[i], &health->paths[i], is_final);
    }
    for (size_t i = 0; i < health->clock_count; i++)
        warn_of_clock(&warnings->clocks[i], &health->clocks[i]);
}

void warnings_follow(struct warnings *warnings, const struct config_change *change)
{
    struct warnings *old = memcpy(must_calloc(1, sizeof *old), warnings, sizeof *old);
    memset(warnings->streams, 0, sizeof warnings->streams);
    memset(warnings->paths, 0, sizeof warnings->paths);
    memset(warnings->steps, 0, sizeof warnings->steps);
    /* One whose totals start again has changed, and deserves its own warnings. */
    for (size_t i = 0; i < change->old_streams->count; i++) {
        const int index = change->stream_index[i];
        if (index != NOT_KEPT && change->health->streams[index].decoding.packets)
            warnings->streams[index] = old->streams[i];
    }
    for (size_t i = 0; i < change->old_paths->count; i++) {
        const int index = change->path_index[i];
        if (index == NOT_KEPT || !change->health->paths[index].counters.events)
            continue;
        warnings->paths[index] = old->paths[i];
        memcpy(warnings->steps[index], old->steps[i], sizeof old->steps[i]);
    }
    free(old);
}
