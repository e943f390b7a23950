/* hoptapd: drains the rings of one user's programs, turns ticks into UTC and sends datagrams. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tap/counter.h"
#include "tap/forwarder/drain.h"
#include "tap/forwarder/options.h"
#include "tap/forwarder/report.h"
#include "tap/forwarder/supervisor.h"
#include "tap/forwarder/watch.h"

enum {
    SCAN_INTERVAL_NS = 10000000,
    BUSY_SLOTS = 256, /* with fewer, a sleep fills the datagrams and keeps us off the writers' cache lines */
};

struct forwarder {
    struct options options;
    struct clocks clocks;
    struct output output;
    struct encoder encoder;
    struct watch watch;
    struct tally tally;
    struct supervisor supervisor;
};

static volatile sig_atomic_t stopping;

static void stop(int number)
{
    (void)number;
    stopping = 1;
}

static void prepare_process(void)
{
    const struct sigaction action = {.sa_handler = stop, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    run_survive_truncation();
    struct rlimit files; /* one for each tapped process */
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static void announce(const struct options *options)
{
    if (!options->quiet && options->ready_fd < 0)
        report("forwarding from %s to %s, on %s", options->directory,
               options->output.address ? options->output.address : options->output.file,
               options->reference.device ? options->reference.device : "the system clock");
    if (options->ready_fd >= 0 && (write(options->ready_fd, "\n", 1) != 1 || close(options->ready_fd)))
        report("cannot write to --ready-fd %d: %m", options->ready_fd);
}

static int start(struct forwarder *forwarder)
{
    const struct options *options = &forwarder->options;
    prepare_process();
    /* The directory first: a second forwarder must not truncate the first one's file. */
    if (watch_open(&forwarder->watch, options->directory) || output_open(&forwarder->output, &options->output) ||
        clocks_start(&forwarder->clocks, &options->reference))
        return -1;
    forwarder->encoder.output = &forwarder->output;
    forwarder->encoder.clocks = &forwarder->clocks;
    forwarder->encoder.serial = 1;
    memcpy(forwarder->encoder.host, options->host, sizeof options->host);
    announce(options);
    supervisor_find(&forwarder->supervisor);
    supervisor_tell(&forwarder->supervisor, "READY=1");
    return 0;
}

static void tend_runs(struct forwarder *forwarder, int64_t now_ns)
{
    watch_scan(&forwarder->watch);
    for (struct run *run = forwarder->watch.runs; run; run = run->next) {
        if (!run->header)
            continue;
        if (run->ended || stopping)
            drain_run_fully(&forwarder->encoder, run, &forwarder->tally);
        if (run->ended || now_ns >= run->next_heartbeat_ns) {
            drain_heartbeat(&forwarder->encoder, run, run->ended ? TAP_SENDER_ENDED : 0);
            run->next_heartbeat_ns = now_ns + forwarder->options.heartbeat_ns;
        }
    }
    output_flush(&forwarder->output);
    watch_remove_ended(&forwarder->watch);
}

static uint64_t drain_runs(struct forwarder *forwarder)
{
    uint64_t slots = 0;
    for (struct run *run = forwarder->watch.runs; run; run = run->next)
        if (run->header)
            slots += drain_run(&forwarder->encoder, run, &forwarder->tally);
    output_flush(&forwarder->output);
    return slots;
}

static void forward(struct forwarder *forwarder)
{
    for (int64_t next_scan_ns = 0;;) {
        bool last = stopping;
        int64_t now_ns = tap_clock_ns(CLOCK_MONOTONIC);
        clocks_poll(&forwarder->clocks, now_ns);
        if (now_ns >= next_scan_ns || last) {
            tend_runs(forwarder, now_ns);
            supervisor_show_life(&forwarder->supervisor, now_ns);
            next_scan_ns = now_ns + SCAN_INTERVAL_NS;
        }
        if (last)
            return;
        if (drain_runs(forwarder) >= BUSY_SLOTS)
            continue;
        forwarder->output.offloading = false; /* caught up */
        if (forwarder->options.poll_ns)
            nanosleep(&(struct timespec){0, forwarder->options.poll_ns}, NULL);
    }
}

int main(int argc, char **argv)
{
    static struct forwarder forwarder;
    if (options_read(&forwarder.options, argc, argv) || start(&forwarder))
        return EXIT_ERROR;
    forward(&forwarder);
    watch_close(&forwarder.watch);
    int failure = output_close(&forwarder.output);
    if (!forwarder.options.quiet || forwarder.tally.dropped || forwarder.output.unsent)
        report("%" PRIu64 " events in %" PRIu64 " datagrams; %" PRIu64 " events dropped, %" PRIu64 " datagrams unsent",
               forwarder.tally.events, forwarder.output.datagrams, forwarder.tally.dropped, forwarder.output.unsent);
    return failure ? EXIT_ERROR : EXIT_SUCCESS;
}
