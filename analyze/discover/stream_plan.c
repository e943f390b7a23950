#include "analyze/discover/stream_plan.h"

#include <stdio.h>

static bool fits(const struct planned_stream *stream, const struct found_channel *channel, bool is_channel)
{
    const struct service *first = channel->lines[0];
    if (stream->candidate != first->candidate || stream->has_channels != is_channel ||
        !stream->tai_evidence != !first->tai_evidence ||
        stream->channels.count == (is_channel ? MAX_CHANNELS : MAX_FILTERED_SERVICES))
        return false;
    for (size_t line = 0; line < channel->line_count && line < stream->line_count; line++)
        if (stream->stamps[line] != channel->lines[line]->stamp)
            return false;
    return true;
}

static void add_to_plan(struct stream_plan *plan, const struct found_channel *channel, bool is_channel)
{
    size_t index = 0;
    while (index < plan->streams.count && !fits(&plan->streams.items[index], channel, is_channel))
        index++;
    if (index == MAX_STREAMS)
        return;
    if (index == plan->streams.count)
        *ARRAY_PUSH(plan->streams) = (struct planned_stream){.candidate = channel->lines[0]->candidate,
                                                             .has_channels = is_channel,
                                                             .tai_evidence = channel->lines[0]->tai_evidence};
    struct planned_stream *stream = &plan->streams.items[index];
    *ARRAY_PUSH(stream->channels) = *channel;
    for (; stream->line_count < channel->line_count; stream->line_count++)
        stream->stamps[stream->line_count] = channel->lines[stream->line_count]->stamp;
    for (size_t line = 0; line < channel->line_count; line++)
        plan->is_planned[channel->lines[line] - plan->survey->services.items] = true;
}

static void add_filtered(struct stream_plan *plan, enum traffic_role role)
{
    for (size_t i = 0; i < plan->survey->services.count; i++) {
        const struct service *service = &plan->survey->services.items[i];
        if (service->candidate && service->candidate->role == role && !service_is_line(service))
            add_to_plan(plan, &(struct found_channel){1, {service}}, false);
    }
}

static void name_streams(struct stream_plan *plan, enum traffic_role role, const char *stem)
{
    size_t total = stream_plan_count(plan, role), number = 0;
    for (size_t i = 0; i < plan->streams.count; i++) {
        struct planned_stream *stream = &plan->streams.items[i];
        if (stream->candidate->role == role && total == 1)
            snprintf(stream->name, NAME_BYTES, "%s", stem);
        else if (stream->candidate->role == role)
            snprintf(stream->name, NAME_BYTES, "%s_%zu", stem, ++number);
    }
}

void stream_plan_make(struct stream_plan *plan, const struct survey *survey)
{
    *plan = (struct stream_plan){survey, .is_planned = must_calloc(survey->services.count + 1, sizeof(bool))};
    add_filtered(plan, ROLE_TAP);
    add_filtered(plan, ROLE_ORDERS);
    found_channel_list channels = {0};
    channels_find(survey, &channels);
    for (size_t i = 0; i < channels.count; i++)
        add_to_plan(plan, &channels.items[i], true);
    free(channels.items);
    add_filtered(plan, ROLE_FEED);
    name_streams(plan, ROLE_TAP, "app");
    name_streams(plan, ROLE_ORDERS, "orders");
    name_streams(plan, ROLE_FEED, "feed");
}

void stream_plan_free(struct stream_plan *plan)
{
    for (size_t i = 0; i < plan->streams.count; i++)
        free(plan->streams.items[i].channels.items);
    free(plan->streams.items);
    free(plan->is_planned);
}

size_t stream_plan_count(const struct stream_plan *plan, enum traffic_role role)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->streams.count; i++)
        count += plan->streams.items[i].candidate->role == role;
    return count;
}
