/* From a capture's bytes to journeys. */
#include <stdio.h>
#include <unistd.h>

#include "analyze/alerts/alerts.h"
#include "analyze/discover/discover.h"
#include "analyze/tail/tail.h"
#include "app/runtime/config.h"
#include "collector/files/files.h"
#include "collector/live/arp.h"
#include "collector/net/stamps.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/shortcuts.h"

void fuzz_capture(struct input_bytes input)
{
    struct error err;
    const char *path = as_file(input);
    struct source *files = files_open(&path, 1, NULL, &err);
    if (!files)
        return;
    struct packet packets[SOURCE_BURST];
    for (int count; (count = files->receive(files, packets, &err)) >= 0;) {
        for (const struct packet *packet = packets; packet < packets + count; packet++) {
            REQUIRE(packet->time_ns == TIME_NONE || (packet->time_ns >= 0 && packet->time_ns < TIME_LIMIT));
            read_all(packet->data, packet->length);
        }
    }
    files->close(files);
}

void fuzz_layers(struct input_bytes input)
{
    struct peeler *peeler = peeler_create();
    struct stamp_reader *stamps = stamp_reader_create();
    uint64_t refused = 0;
    for (struct packet packet = {0}; take_packet(&input, &packet);) {
        struct layers layers;
        struct stamp_reading reading;
        arp_answer(&packet, (struct in_addr){0}, (const uint8_t[MAC_BYTES]){2}, (uint8_t[ARP_REPLY_BYTES]){0});
        if (!layers_peel(peeler, &packet, &layers)) {
            refused++;
            continue;
        }
        read_all(layers.ip, layers.ip_length);
        read_all(layers.addresses, 2 * (size_t)layers.address_bytes);
        read_all(layers.payload, layers.payload_length);
        stamp_detect(&packet, &layers, &reading);
        for (enum switch_stamp kind = SWITCH_STAMP_METAMAKO; kind <= SWITCH_STAMP_ERSPAN; kind++)
            stamp_read(stamps, &(struct stamp_format){kind, packet.length % 3}, &packet, &layers, &reading);
    }
    for (size_t i = 0; i < layer_counter_set().count; i++)
        refused -= counter_value(peeler_counters(peeler), i);
    REQUIRE(refused == 0);
    stamp_reader_free(stamps);
    peeler_free(peeler);
}

void fuzz_discover(struct input_bytes input)
{
    struct error err;
    struct buffer text = {0};
    const char *path = as_file(input);
    shortcuts_begin();
    if (!discover_config(&path, 1, &text, &err)) {
        struct config *config = config_parse("proposal", buffer_text(&text), text.length, &err);
        const bool runs = config && !config_check_streams(config, &err);
        if (!runs)
            dprintf(STDERR_FILENO, "%s%s\n", buffer_text(&text), err.text);
        REQUIRE(runs);
        config_free(config);
    }
    buffer_free(&text);
    shortcuts_end();
}

void fuzz_config(struct input_bytes input)
{
    struct error err;
    shortcuts_begin();
    struct config *config = config_parse("config", (const char *)input.data, input.length, &err);
    if (config)
        config_check_streams(config, &err);
    config_free(config);
    shortcuts_end();
}

static const char engine_config[] =
    "lateness: 1ms\n"
    "hosts: [{name: trader, correct: true}]\n"
    "streams:\n"
    "  - {name: feed, protocol: itch50, stale_after: 1s, microburst_mbps: 1,\n"
    "     lines: [{name: a, filter: udp dst port 26400}, {name: b, filter: udp dst port 26401}]}\n"
    "  - {name: orders, protocol: fix, filter: tcp port 9876}\n"
    "  - {name: ouch, protocol: ouch42, filter: tcp port 9877}\n"
    "  - {name: app, protocol: tap, filter: udp dst port 7700}\n"
    "  - {name: stamped, protocol: itch50, timestamps: metamako, filter: udp dst port 26402}\n"
    "  - {name: plain, protocol: raw, filter: udp dst port 26403}\n"
    "  - {name: floor, protocol: itch50, channels: [{name: x, a: '233.252.0.1:26404', b: '233.252.0.1:26405'}]}\n"
    "paths:\n"
    "  - {name: lists, by: [Symbol, dst_ip], steps: [\n"
    "      {name: listed, stream: orders, type: E, id: [connection, ClOrdID]},\n"
    "      {name: answered, stream: orders, type: '8', id: [connection, ClOrdID]}]}\n"
    "  - {name: read, by: channel, steps: [{name: tick, stream: [feed, floor], type: A, id: order_ref},\n"
    "      {name: decided, stream: app, id: id}]}\n"
    "  - {name: trade, timeout: 20ms, max_open: 64, by: [Symbol, process], keep: notable, steps: [\n"
    "      {name: tick, stream: feed, id: seq},\n"
    "      {name: decided, stream: app, id: id, becomes: link, selective: true, fanout: true},\n"
    "      {name: order, stream: orders, type: D, id: ClOrdID}]}\n"
    "  - {name: ack, timeout: 2s, steps: [{name: enter, stream: ouch, type: O, id: token},\n"
    "      {name: accepted, stream: ouch, type: A, id: token, time: time}]}\n"
    "alerts: [{name: slow, path: trade, metric: p99, above: 1us, window: 2s}, {name: gap, metric: gaps}]\n";

const struct config *trading_config(void)
{
    static struct config *config;
    struct error err;
    if (!config)
        REQUIRE(config = config_parse("engine", engine_config, sizeof engine_config - 1, &err));
    return config;
}

static void keep_totals(void *context, const struct health *health, int64_t settled_ns __attribute__((unused)))
{
    *(const struct health **)context = health;
}

static void check_ledger(const struct health *totals, uint64_t packets)
{
    REQUIRE(totals->packets.received == packets);
    for (size_t i = 0; i < layer_counter_set().count; i++)
        packets -= counter_value(&totals->layers, i);
    REQUIRE(totals->packets.matched + totals->packets.unmatched == packets);
    for (size_t i = 0; i < totals->stream_settings->count; i++) {
        const struct stream_health *stream = &totals->streams[i];
        REQUIRE(stream->decoding.decoded == stream->feed.messages + stream->feed.copies);
    }
    for (size_t i = 0; i < totals->path_settings->count; i++) {
        const struct path_counters *path = &totals->paths[i].counters;
        REQUIRE(path->events == path->joined + path->duplicates + path->orphans + path->late + path->evicted);
        REQUIRE(!totals->paths[i].open && !totals->paths[i].waiting);
    }
}

/* The first byte says after how many packets a round is handed over. */
static uint64_t feed_engine(struct engine *engine, struct input_bytes input)
{
    uint64_t batch_packets = 1 + take_number(&input, 1), count = 0;
    for (struct packet packet = {0}; take_packet(&input, &packet);) {
        engine_feed_and_drain(engine, &packet, 1);
        if (++count % batch_packets == 0 && engine_hand_over(engine, 0))
            engine_drain(engine);
    }
    engine_end_input(engine, 0);
    while (!engine_has_ended(engine))
        engine_drain(engine);
    return count;
}

void fuzz_engine(struct input_bytes input)
{
    const struct config *config = trading_config();
    struct error err;
    shortcuts_begin();
    const struct health *totals = NULL;
    struct tail_analysis *tail = tail_analysis_create(&config->paths);
    struct alerts *alerts = alerts_create(&config->alerts, NULL, (struct alert_listener){0});
    struct results_sink sinks[] = {tail_analysis_sink(tail), alerts_sink(alerts), {&totals, .health = keep_totals}};
    struct engine_options options = config_engine_options(config);
    options.sinks = sinks;
    options.sink_count = COUNT_OF(sinks);
    struct engine *engine = engine_create(&options, &err);
    REQUIRE(engine);
    uint64_t packets = feed_engine(engine, input);
    check_ledger(totals, packets);
    alerts_finish(alerts);
    cJSON_Delete(tail_analysis_json(tail, 0));
    alerts_free(alerts);
    tail_analysis_free(tail);
    engine_free(engine);
    shortcuts_end();
}

static struct engine *create_spread_engine(size_t count)
{
    struct error err;
    struct engine_options options = config_engine_options(trading_config());
    options.agent_count = options.shard_count = count;
    struct engine *engine = engine_create(&options, &err);
    REQUIRE(engine);
    return engine;
}

/*
 * A byte each for the resumption, the numbers of agents, the packets before the cut, and the edits. An edit is a u16
 * for how far into the snapshot, and a byte to flip the bits there by. The packets follow.
 */
void fuzz_snapshot(struct input_bytes input)
{
    const enum resumption resumption = take_number(&input, 1) % (RESUME_RESTART + 1);
    const uint64_t counts = take_number(&input, 1), cut = take_number(&input, 1);
    struct input_bytes edits = take_bytes(&input, 3 * (take_number(&input, 1) % 8));
    const bool is_whole = !edits.length;
    struct packet packet = {0};
    struct snapshot snapshot = {0};
    struct error err;
    trading_config();
    shortcuts_begin();
    struct engine *engine = create_spread_engine(1 + counts % 2);
    for (size_t i = 0; i < cut && take_packet(&input, &packet); i++)
        engine_feed_and_drain(engine, &packet, 1);
    engine_plan_pause(engine, resumption, NULL);
    engine_end_input(engine, 0);
    engine_drain(engine);
    engine_save(engine, &snapshot);
    engine_free(engine);
    while (edits.length) {
        const size_t at = take_number(&edits, 2) * snapshot.bytes.length >> 16;
        snapshot.bytes.data[at] ^= take_number(&edits, 1);
    }
    snapshot_rewind(&snapshot, resumption);
    engine = create_spread_engine(1 + counts / 2 % 2);
    if (engine_restore(engine, &snapshot, &err) == 0) {
        while (take_packet(&input, &packet))
            engine_feed_and_drain(engine, &packet, 1);
        engine_end_input(engine, 0);
        engine_drain(engine);
        REQUIRE(engine_has_ended(engine));
    } else {
        REQUIRE(!is_whole);
    }
    engine_free(engine);
    snapshot_free(&snapshot);
    shortcuts_end();
}
