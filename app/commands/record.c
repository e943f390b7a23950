#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "app/commands/command.h"
#include "app/runtime/child.h"
#include "base/clock.h"

/* Four times the library's default: a program under test may mark in a tight loop. */
static const char default_slots[] = "262144";
static const int64_t forwarder_patience_ns = 60 * NS_PER_S;

static int start_forwarder(struct child *forwarder, const char *rings, const char *capture, struct error *err)
{
    char program[PATH_MAX];
    if (child_find_program("hoptapd", program, err))
        return -1;
    const char *const words[] = {program, "--dir", rings, "--write", capture, "--ready-fd", "1", NULL};
    if (child_start(forwarder, &(struct child_options){words, .own_group = true, .wait_for_line = true}, err))
        return -1;
    /* Waking on the program's core, it would cut in thousands of times a second, and be timed as part of its calls. */
    sched_setscheduler(forwarder->pid, SCHED_BATCH, &(struct sched_param){0});
    return 0;
}

/* Returns whether the user asked it to stop. The terminal's own signals reach the command without our help. */
static bool wait_for_command(struct child *command, const sigset_t *signals)
{
    bool interrupted = false;
    while (child_running(command)) {
        siginfo_t received;
        if (sigwaitinfo(signals, &received) < 0 || received.si_signo == SIGCHLD)
            continue;
        interrupted = true;
        if (received.si_code != SI_KERNEL)
            kill(command->pid, received.si_signo);
    }
    return interrupted || (WIFSIGNALED(command->status) && WTERMSIG(command->status) == SIGINT);
}

static int record(const char *const *words, const char *rings, const char *capture, const sigset_t *signals,
                  struct error *err)
{
    struct child forwarder = {.name = "hoptapd"}, command = {.name = words[0]};
    int failure = start_forwarder(&forwarder, rings, capture, err);
    setenv("HOPTAP_DIR", rings, true);
    setenv("HOPTAP_SLOTS", default_slots, false);
    setenv("HOPTAP_WAIT", "1", false);
    failure = failure || child_start(&command, &(struct child_options){.words = words}, err);
    bool interrupted = !failure && wait_for_command(&command, signals);
    child_stop(&forwarder, forwarder_patience_ns);
    if (failure)
        return -1;
    if (forwarder.status)
        return error_set(err, "%s is incomplete: hoptapd %s", capture, child_outcome(&forwarder).text);
    if (command.status && !interrupted)
        return error_set(err, "%s %s; its events are in %s", command.name, child_outcome(&command).text, capture);
    return 0;
}

int command_record(int argc, char **argv)
{
    const char *capture = NULL;
    const struct command_option options[] = {
        {"output", 'o', "CAPTURE", "the pcap file to write", .value = &capture},
        {0},
    };
    struct command_line line = {
        .usage = "record -o CAPTURE -- COMMAND [ARGUMENT]...",
        .description = "Runs a program that uses libhoptap, and writes its marks and its children's to a file.\n"
                       "It needs no appliance and no running hoptapd. To see the marks, or the calls:\n\n"
                       "  hopstitch decode CAPTURE --protocol tap\n"
                       "  hopstitch profile CAPTURE",
        .options = options,
    };
    command_line_read(&line, argc, argv);
    if (!capture)
        return command_misused(&line, "say where to write, with -o");
    if (!line.operand_count)
        return command_misused(&line, "name the program to run, after --");

    sigset_t signals;
    child_block_signals(&signals);

    struct error err;
    char rings[PATH_MAX];
    int failure = scratch_create("/dev/shm", "hopstitch-record", rings, &err) ||
                  record((const char *const *)line.operands, rings, capture, &signals, &err);
    scratch_remove(rings);
    return failure ? command_failed(&err) : EXIT_FINE;
}
