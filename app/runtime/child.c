#include "app/runtime/child.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

void child_block_signals(sigset_t *signals)
{
    signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, exit statuses would be lost */
    sigemptyset(signals);
    sigaddset(signals, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        struct sigaction action;
        sigaction(stop_signals[i], NULL, &action);
        if (stop_signals[i] != SIGHUP || action.sa_handler != SIG_IGN) /* nohup */
            sigaddset(signals, stop_signals[i]);
    }
    sigset_t blocked = *signals;
    sigaddset(&blocked, SIGPIPE); /* a closed output must not keep us from cleaning up */
    sigprocmask(SIG_BLOCK, &blocked, NULL);
}

bool child_interrupted(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        if (sigismember(&pending, stop_signals[i]))
            return true;
    return false;
}

int child_find_program(const char *name, char path[PATH_MAX], struct error *err)
{
    char own[PATH_MAX / 2] = "";
    if (readlink("/proc/self/exe", own, sizeof own - 1) <= 0)
        return error_set(err, "cannot tell where hopstitch is installed: %m");
    *strrchr(own, '/') = '\0';
    static const char *const places[] = {"", "../libexec/hopstitch/"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        snprintf(path, PATH_MAX, "%s/%s%s", own, places[i], name);
        if (access(path, X_OK) == 0)
            return 0;
    }
    return error_set(err, "cannot find the program %s in %s or %s/%s", name, own, own, places[1]);
}

/* Writes errno to `failure_pipe` if the program cannot be run. */
static _Noreturn void become(const struct child_options *options, pid_t parent, int line_pipe, int failure_pipe)
{
    sigset_t none;
    sigemptyset(&none);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (options->own_group) {
        setpgid(0, 0);
        signal(SIGTTOU, SIG_IGN); /* it may still write to the terminal */
    }
    if (options->wait_for_line)
        dup2(line_pipe, STDOUT_FILENO);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (getppid() == parent)
        execvp(options->words[0], (char *const *)options->words);
    int failure = errno;
    _exit(write(failure_pipe, &failure, sizeof failure) < 0 ? 126 : 127);
}

static void reap(struct child *child, int flags)
{
    if (!child->pid || !waitpid(child->pid, &child->status, flags))
        return;
    child->pid = 0;
    if (child->output)
        close(child->output);
    child->output = 0;
}

void child_wait(struct child *child)
{
    reap(child, 0);
}

static int await_line(struct child *child, struct error *err)
{
    for (size_t length = 0;;) {
        char letter;
        if (child_interrupted())
            return error_set(err, "interrupted while starting %s", child->name);
        if (poll(&(struct pollfd){child->output, POLLIN, 0}, 1, 50) <= 0 && child_running(child))
            continue;
        if (!child->pid || read(child->output, &letter, 1) != 1) {
            child_wait(child);
            return error_set(err, "%s %s before it was ready", child->name, child_outcome(child).text);
        }
        if (letter == '\n')
            return 0;
        if (length < sizeof child->line - 1)
            child->line[length++] = letter;
    }
}

static int await_start(struct child *child, const struct child_options *options, int failure_pipe, struct error *err)
{
    int failure;
    if (read(failure_pipe, &failure, sizeof failure) == sizeof failure) {
        child_wait(child);
        return error_set(err, "cannot run %s: %s", options->words[0], strerror(failure));
    }
    return options->wait_for_line ? await_line(child, err) : 0;
}

int child_start(struct child *child, const struct child_options *options, struct error *err)
{
    int line_pipe[2], failure_pipe[2];
    if (pipe2(line_pipe, O_CLOEXEC))
        return error_set(err, "cannot start %s: %m", child->name);
    if (pipe2(failure_pipe, O_CLOEXEC)) {
        close(line_pipe[0]);
        close(line_pipe[1]);
        return error_set(err, "cannot start %s: %m", child->name);
    }
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        become(options, parent, line_pipe[1], failure_pipe[1]);
    int result = pid < 0 ? error_set(err, "cannot start %s: %m", child->name) : 0;
    close(line_pipe[1]);
    close(failure_pipe[1]);
    if (pid > 0) {
        child->pid = pid;
        child->output = line_pipe[0];
        result = await_start(child, options, failure_pipe[0], err);
    } else {
        close(line_pipe[0]);
    }
    close(failure_pipe[0]);
    return result;
}

bool child_running(struct child *child)
{
    reap(child, WNOHANG);
    return child->pid != 0;
}

void child_stop(struct child *child, int64_t patience_ns)
{
    if (!child_running(child))
        return;
    kill(child->pid, SIGTERM);
    for (int64_t deadline_ns = clock_steady_ns() + patience_ns; clock_steady_ns() < deadline_ns;) {
        if (!child_running(child))
            return;
        clock_sleep_ns(2 * NS_PER_MS);
    }
    kill(child->pid, SIGKILL);
    reap(child, 0);
}

struct short_text child_outcome(const struct child *child)
{
    struct short_text outcome;
    const char *signal_name = WIFSIGNALED(child->status) ? sigabbrev_np(WTERMSIG(child->status)) : NULL;
    if (signal_name)
        snprintf(outcome.text, sizeof outcome.text, "was killed by SIG%s", signal_name);
    else if (WIFSIGNALED(child->status))
        snprintf(outcome.text, sizeof outcome.text, "was killed by signal %d", WTERMSIG(child->status));
    else
        snprintf(outcome.text, sizeof outcome.text, "exited with status %d", WEXITSTATUS(child->status));
    return outcome;
}

int scratch_create(const char *parent, const char *prefix, char path[PATH_MAX], struct error *err)
{
    snprintf(path, PATH_MAX, "%s/%s-XXXXXX", parent, prefix);
    if (mkdtemp(path))
        return 0;
    path[0] = '\0';
    return error_set(err, "cannot make a directory in %s: %m", parent);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void scratch_remove(const char *path)
{
    if (*path)
        nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
