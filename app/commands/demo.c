#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "app/commands/command.h"
#include "app/demo/demo.h"
#include "base/clock.h"

static const char query[] = "SELECT from_step, to_step, dimensions->>'Symbol' AS symbol, latency_ns\n"
                            "        FROM hopstitch.hop_latencies WHERE from_step = 'decided'\n"
                            "        ORDER BY latency_ns DESC LIMIT 10";

static void print_shell_word(const char *word)
{
    if (!word[strcspn(word, " \t\n'\"\\$`&|;<>()[]{}*?!#~")]) {
        fputs(word, stdout);
        return;
    }
    putchar('\'');
    for (; *word; word++)
        *word == '\'' ? fputs("'\\''", stdout) : putchar(*word);
    putchar('\'');
}

static void print_welcome(const struct demo *demo)
{
    const char *line = demo->parts[DEMO_APPLIANCE].line, *url = strstr(line, "http");
    url = url ? url : line;
    if (demo->simulated)
        puts("\nThis is a replay of simulated trading. Its latencies are made up.");
    else
        puts("\nA feed, a trader and a venue are trading in a network namespace of their own,\n"
             "and a mirror is feeding their traffic to the appliance's DPDK port.");
    printf("Every %s, for a while, the trader's risk check stalls for 200us on one symbol.\n\n",
           format_duration(demo->stall_period_ns).text);
    printf("  Dashboard  %.*s\n  Config     %s\n\nFind the stalls with SQL, in another terminal:\n\n  ",
           (int)strcspn(url, " "), url, demo->config);
    print_shell_word(program_invocation_name);
    fputs(" sql --data-dir ", stdout);
    print_shell_word(demo->data_dir);
    printf(" \\\n    \"%s\"\n\nCtrl-C stops everything%s.\n", query, demo->own_data_dir ? " and deletes the data" : "");
    fflush(stdout);
}

static int watch(struct demo *demo, const sigset_t *signals, int64_t duration_ns, struct error *err)
{
    int64_t end_ns = duration_ns ? clock_steady_ns() + duration_ns : INT64_MAX;
    for (int64_t left_ns; (left_ns = end_ns - clock_steady_ns()) > 0;) {
        int received = sigtimedwait(signals, NULL, &(struct timespec){left_ns / NS_PER_S, left_ns % NS_PER_S});
        if (received > 0 && received != SIGCHLD)
            return 0;
        if (demo_check(demo, err))
            return -1;
    }
    return 0;
}

static bool read_duration(const char *text, int64_t least_ns, int64_t *duration_ns)
{
    return !text || (parse_duration(text, duration_ns) && *duration_ns >= least_ns && *duration_ns < TIME_LIMIT / 16);
}

int command_demo(int argc, char **argv)
{
    static struct demo demo = {.stall_period_ns = 30 * NS_PER_S};
    const char *duration = NULL, *stall_period = NULL;
    const struct command_option options[] = {
        {"listen", 0, "ADDR:PORT", "where to serve the dashboard (default: 127.0.0.1:8642)", .value = &demo.listen},
        {"data-dir", 0, "DIR", "keep the database here (default: a temporary one)", .value = &demo.data_dir},
        {"duration", 0, "TIME", "stop after this long, such as 30s (default: at Ctrl-C)", .value = &duration},
        {"stall-every", 0, "TIME", "how often the trader has a spell of stalls (default: 30s)", .value = &stall_period},
        {0},
    };
    struct command_line line = {
        .usage = "demo [OPTION]...",
        .description = "Runs a market data feed, a tapped trader, a FIX venue and a timestamping mirror in a network\n"
                       "namespace of their own, and the appliance that watches them. It needs no root and no set-up.",
        .options = options,
    };
    command_line_read(&line, argc, argv);
    int64_t duration_ns = 0;
    if (line.operand_count)
        return command_misused(&line, "unexpected '%s'", line.operands[0]);
    if (!read_duration(duration, 1, &duration_ns))
        return command_misused(&line, "--duration must be a time such as 30s, got '%s'", duration);
    if (!read_duration(stall_period, NS_PER_S, &demo.stall_period_ns))
        return command_misused(&line, "--stall-every must be 1s or more, got '%s'", stall_period);

    sigset_t signals;
    child_block_signals(&signals);
    struct error err, stop_err;
    int failure = demo_start(&demo, &err);
    bool interrupted = failure && child_interrupted();
    if (!failure) {
        print_welcome(&demo);
        failure = watch(&demo, &signals, duration_ns, &err);
    }
    int stop_failure = demo_stop(&demo, &stop_err);
    if (interrupted)
        return EXIT_FINE;
    return failure ? command_failed(&err) : stop_failure ? command_failed(&stop_err) : EXIT_FINE;
}
