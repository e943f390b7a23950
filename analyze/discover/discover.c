#include "analyze/discover/discover.h"

#include <inttypes.h>

#include "analyze/discover/last_ticks.h"
#include "analyze/discover/round_trips.h"
#include "analyze/discover/stream_text.h"
#include "analyze/discover/tap_paths.h"
#include "base/log.h"
#include "base/memory.h"
#include "collector/files/files.h"
#include "correlate/decoder.h"

#define LATENESS_NS (100 * NS_PER_MS)

enum pass { PASS_TALLY, PASS_JOIN, PASS_TICKS };

struct discovery {
    const char *const *paths;
    size_t path_count;
    struct survey survey;
    struct stream_plan plan;
    struct stream_list streams; /* the plan, read back as a config is */
    struct order_tally tallies[CANDIDATE_COUNT];
    struct joins *joins;
    struct last_ticks *ticks;
    enum pass pass;
};

static void take_message(struct discovery *discovery, const struct sighting *sighting)
{
    enum traffic_role role = sighting->candidate->role;
    if (discovery->pass == PASS_TICKS) {
        last_ticks_add(discovery->ticks, sighting);
    } else if (discovery->pass == PASS_JOIN) {
        if (role != ROLE_ORDERS || is_order_request(sighting))
            joins_look_up(discovery->joins, sighting);
    } else if (role == ROLE_TAP) {
        joins_add_anchors(discovery->joins, sighting);
    } else {
        order_tally_add(&discovery->tallies[sighting->candidate - candidates], sighting);
    }
}

static void take_unit(void *context, const struct decoded *decoded)
{
    struct discovery *discovery = context;
    const struct candidate *candidate = discovery->plan.streams.items[decoded->stream].candidate;
    const struct unit *unit = decoded->unit;
    if (candidate->role == ROLE_FEED && (discovery->pass == PASS_TALLY || decoded->line > 0))
        return;
    for (const struct message *message = unit->messages; message < unit->messages + unit->count; message++) {
        char type[TYPE_NAME_BYTES];
        int64_t time_ns = candidate->role == ROLE_TAP ? message->time_ns : unit->time_ns;
        if (time_ns < 0 || time_ns >= TIME_LIMIT || message->flags & (MESSAGE_UNKNOWN_TYPE | MESSAGE_RESENT))
            continue;
        decoded->codec->type_name(decoded->codec, message, type);
        take_message(discovery, &(struct sighting){candidate, decoded->stream, type, time_ns, unit->route,
                                                   decoded->codec, message});
    }
}

static int run_pass(struct discovery *discovery, enum pass pass, struct error *err)
{
    const struct file_options options = {.progress = true, .quiet = true};
    struct origin_table *origins = origin_table_create();
    struct decoder *decoder = decoder_create(&discovery->streams, LATENESS_NS, origins, err);
    struct source *files = decoder ? files_open(discovery->paths, discovery->path_count, &options, err) : NULL;
    int count = -1;
    if (files) {
        discovery->pass = pass;
        decoder_set_visitor(decoder, take_unit, discovery);
        struct packet packets[SOURCE_BURST];
        while ((count = files->receive(files, packets, err)) >= 0)
            decoder_feed(decoder, packets, count);
        decoder_finish(decoder);
        files->close(files);
    }
    if (decoder)
        decoder_free(decoder);
    origin_table_free(origins);
    return count == SOURCE_ENDED ? 0 : -1;
}

/* Marks say which tick an order came from. Without any, that can only be inferred. */
static int link_messages(struct discovery *discovery, struct error *err)
{
    if (discovery->joins->column_count)
        return run_pass(discovery, PASS_JOIN, err);
    return stream_plan_count(&discovery->plan, ROLE_FEED) ? run_pass(discovery, PASS_TICKS, err) : 0;
}

static int study_messages(struct discovery *discovery, struct error *err)
{
    if (stream_plan_count(&discovery->plan, ROLE_FEED) == discovery->plan.streams.count)
        return 0;
    struct buffer text = {0};
    stream_text_write(&discovery->plan, &text);
    struct node *root = document_parse("the proposed config", (const char *)text.data, text.length, err);
    bool failed = !root || stream_list_read(root, &discovery->streams, err) || run_pass(discovery, PASS_TALLY, err) ||
                  link_messages(discovery, err);
    stream_list_free(&discovery->streams);
    document_free(root);
    buffer_free(&text);
    return failed ? -1 : 0;
}

static void warn_of_unread_packets(const struct survey *survey)
{
    if (!survey->packets)
        log_warning("the capture has no packets");
    if (survey->unreadable)
        log_warning("%" PRIu64 " packets are of a link type that cannot be read; capture on an Ethernet interface",
                    survey->unreadable);
    if (survey->snapped)
        log_warning("%" PRIu64 " packets were cut short by the snap length; capture whole packets (tcpdump -s 0)",
                    survey->snapped);
    if (survey->unlisted)
        log_warning("%" PRIu64 " packets, past the first %d destinations, were not looked at; filter the capture first",
                    survey->unlisted, MAX_SERVICES);
}

static void write_config(struct discovery *discovery, struct buffer *config)
{
    struct stream_plan *plan = &discovery->plan;
    struct buffer paths = {0}, lookups = {0};
    tap_paths_write(discovery->joins, plan, &paths);
    round_trips_write(discovery->tallies, plan, &paths, &lookups);
    last_ticks_write(discovery->ticks, plan, &paths);

    buffer_printf(config,
                  "# Proposed by `hopstitch discover` from %" PRIu64 " packets. Try it with\n"
                  "#   hopstitch analyze CAPTURE... -c THIS_FILE\n"
                  "# For live traffic add, for example, `sources: [{name: mirror, interface: eth1}]`.\n\n",
                  discovery->survey.packets);
    stream_text_write(plan, config);
    if (lookups.length)
        buffer_printf(config, "\nlookups:\n%s", buffer_text(&lookups));
    if (paths.length)
        buffer_printf(config, "\npaths:\n%s", buffer_text(&paths));
    else
        buffer_printf(config,
                      "\n# No path: the capture shows no answered order, and no tap mark whose ID is seen again.\n");
    last_ticks_write_hints(discovery->ticks, plan, config);
    buffer_free(&paths);
    buffer_free(&lookups);
}

int discover_config(const char *const *paths, size_t path_count, struct buffer *config, struct error *err)
{
    struct discovery *discovery = must_calloc(1, sizeof *discovery);
    discovery->paths = paths;
    discovery->path_count = path_count;
    discovery->joins = joins_create();
    discovery->ticks = last_ticks_create();
    int result = survey_take(&discovery->survey, paths, path_count, err);
    if (!result) {
        warn_of_unread_packets(&discovery->survey);
        stream_plan_make(&discovery->plan, &discovery->survey);
        result = study_messages(discovery, err);
    }
    if (!result)
        write_config(discovery, config);
    joins_free(discovery->joins);
    last_ticks_free(discovery->ticks);
    for (size_t i = 0; i < CANDIDATE_COUNT; i++)
        order_connections_free(&discovery->tallies[i].connections);
    stream_plan_free(&discovery->plan);
    survey_free(&discovery->survey);
    free(discovery);
    return result;
}
