#include "store/server/program.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FOLDER_DESCRIPTOR = 9, FIRST_SPARE_DESCRIPTOR = 10, CANNOT_RUN = 127 };

/* Only calls that are safe between fork and exec. */
static void become(const struct program_place *place, const char *const *words, const char *log)
{
    static const char *const environment[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C", NULL};
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    int folder = fcntl(place->folder, F_DUPFD, FIRST_SPARE_DESCRIPTOR);
    if (dup2(folder, FOLDER_DESCRIPTOR) < 0 || chdir("/"))
        return;
    if (geteuid() == 0 && (setgroups(0, NULL) || setgid(place->group) || setuid(place->user)))
        return;
    int null = open("/dev/null", O_RDWR);
    int out = log ? openat(FOLDER_DESCRIPTOR, log, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    if (dup2(null, STDIN_FILENO) < 0 || dup2(out < 0 ? null : out, STDOUT_FILENO) < 0 ||
        dup2(STDOUT_FILENO, STDERR_FILENO) < 0)
        return;
    for (int other = STDERR_FILENO + 1; other < FOLDER_DESCRIPTOR; other++)
        close(other);
    closefrom(FIRST_SPARE_DESCRIPTOR);
    execvpe(words[0], (char *const *)words, (char *const *)environment);
}

pid_t program_start(const struct program_place *place, const char *const *words, const char *log)
{
    pid_t child = fork();
    if (child == 0) {
        become(place, words, log);
        _exit(CANNOT_RUN);
    }
    return child;
}

int program_wait(pid_t child)
{
    int status;
    pid_t ended = -1;
    while (child > 0 && (ended = waitpid(child, &status, 0)) < 0 && errno == EINTR)
        continue;
    return ended > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}
