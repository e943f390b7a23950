/*
 * dpdk_receiver CONFIG PACKETS LAPS: receives, decodes and correlates on one thread from the config's one port, which
 * repeats the same PACKETS. Each lap gets a new engine, or all would be copies. Prints each lap's summary, then the
 * packets a second; making and freeing the engines is not timed.
 *
 * dpdk_receiver CONFIG: only counts, from when it prints `ready` until it gets SIGTERM. Prints the count.
 */
#include <malloc.h>
#include <signal.h>

#include "app/runtime/config.h"
#include "base/log.h"
#include "collector/live/live.h"
#include "correlate/engine.h"

static volatile sig_atomic_t stopping;

static void stop(int number __attribute__((unused)))
{
    stopping = true;
}

static int count_packets(struct source *source, struct error *err)
{
    struct packet packets[SOURCE_BURST];
    size_t total = 0;
    int count = 0;
    signal(SIGTERM, stop);
    puts("ready");
    fflush(stdout);
    while (!stopping && (count = source->receive(source, packets, err)) >= 0)
        total += count;
    printf("%zu\n", total);
    return count < 0 ? -1 : 0;
}

/* A burst can span two laps. */
struct burst {
    size_t next, count;
    struct packet packets[SOURCE_BURST];
};

static int run_lap(struct engine *engine, struct source *source, struct burst *burst, size_t left, struct error *err)
{
    while (left) {
        if (burst->next == burst->count) {
            int received = source->receive(source, burst->packets, err);
            if (received < 0)
                return -1;
            burst->next = 0;
            burst->count = received;
        }
        size_t count = burst->count - burst->next < left ? burst->count - burst->next : left;
        engine_feed_and_drain(engine, burst->packets + burst->next, count);
        burst->next += count;
        left -= count;
    }
    engine_end_input(engine, 0);
    while (!engine_has_ended(engine))
        engine_drain(engine);
    return 0;
}

static void keep_health(void *context, const struct health *health, int64_t settled_ns __attribute__((unused)))
{
    *(const struct health **)context = health;
}

static void print_summary(const struct health *health)
{
    cJSON *summary = health_to_json(health);
    char *text = cJSON_PrintUnformatted(summary);
    puts(text);
    free(text);
    cJSON_Delete(summary);
}

static int run_laps(const struct config *config, struct source *source, size_t packets, size_t laps, struct error *err)
{
    const struct health *totals = NULL;
    struct engine_options options = config_engine_options(config);
    options.sinks = &(struct results_sink){.context = &totals, .health = keep_health};
    options.sink_count = 1;
    /* An engine that runs all day takes its memory from the kernel once, so the laps share theirs. */
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    struct burst burst = {0};
    int64_t spent_ns = 0;
    for (size_t lap = 0; lap < laps; lap++) {
        struct engine *engine = engine_create(&options, err);
        int64_t began_ns = clock_steady_ns();
        if (!engine || run_lap(engine, source, &burst, packets, err) < 0)
            return -1;
        spent_ns += clock_steady_ns() - began_ns;
        print_summary(totals);
        engine_free(engine);
    }
    printf("%.0f\n", (double)(packets * laps) * 1e9 / (double)spent_ns);
    return 0;
}

int main(int argc, char **argv)
{
    static struct live_sources live;
    struct error err = {"usage: dpdk_receiver CONFIG [PACKETS LAPS]"};
    const struct config *config = argc == 2 || argc == 4 ? config_load(argv[1], &err) : NULL;
    int status = config ? live_sources_open(&config->sources, &live, &err) : -1;
    if (status == 0 && argc == 2)
        status = count_packets(live.queues[0].source, &err);
    else if (status == 0)
        status = run_laps(config, live.queues[0].source, strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10), &err);
    if (status < 0)
        log_note("%s", err.text);
    live_sources_close(&live);
    return status < 0 ? 2 : 0;
}
