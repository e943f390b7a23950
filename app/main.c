#include <stdio.h>
#include <string.h>

#include "app/commands/command.h"
#include "base/log.h"
#include "base/memory.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"demo", command_demo, "run a small trading system and watch it, with nothing to set up"},
    {"run", command_run, "the appliance: capture, correlate, store, alert and serve the dashboard"},
    {"reload", command_reload, "make the running appliance take up its changed config"},
    {"check", command_check, "check a config"},
    {"doctor", command_doctor, "check this machine, and say how to mend what is amiss"},
    {"discover", command_discover, "look at a capture and print a config for it"},
    {"analyze", command_analyze, "hop latencies from captures, with no database"},
    {"decode", command_decode, "print the messages in captures"},
    {"import", command_import, "correlate captures into PostgreSQL"},
    {"find", command_find, "find stored journeys by an ID or by their fields"},
    {"sql", command_sql, "query what was stored"},
    {"report", command_report, "write a day's report: objectives, the worst sessions, feeds, clocks, blind time"},
    {"export", command_export, "stream the stored journeys or orders as JSON lines or CSV"},
    {"shard", command_shard, "attach appliances' databases to a hub, list them or remove one"},
    {"hub", command_hub, "serve one dashboard over all the shards"},
    {"record", command_record, "capture one program's tap events to a file"},
    {"profile", command_profile, "count and time every call of a trace, by call path"},
    {"diff", command_diff, "say which call path or hop made one build slower than another"},
    {"state", command_state, "run your own state machine over a trace, and ask for its state at any instant"},
    {"user", command_user, "manage who may use the dashboard and the API"},
};

static void print_usage(FILE *out)
{
    fputs("Usage: hopstitch COMMAND [OPTION]...\n\nHop-by-hop latency from tap marks and mirrored traffic.\n\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\nEach command has --help, and --version names the release.\nExit status: 0 fine, 1 a gate failed, 2 an "
          "error.\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[0], "help") == 0) {
        argv[0] = argv[1];
        argv[1] = "--help";
    }
    const char *word = argv[0];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_usage(stdout);
        return EXIT_FINE;
    }
    if (strcmp(word, "--version") == 0) {
        puts(PACKAGE_STRING);
        return EXIT_FINE;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return commands[i].run(argc, argv);
    log_note("there is no command '%s'; see 'hopstitch --help'", word);
    return EXIT_ERROR;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_ERROR;
    }
    int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) || ferror(stdout)) {
        log_note("cannot write the results: %m");
        return EXIT_ERROR;
    }
    return status;
}
