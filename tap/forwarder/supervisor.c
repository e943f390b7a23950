#include "tap/forwarder/supervisor.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SIGNS_PER_DEADLINE = 4 };

static int64_t number_in(const char *variable, int64_t otherwise)
{
    const char *text = getenv(variable);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

void supervisor_find(struct supervisor *supervisor)
{
    *supervisor = (struct supervisor){.address.sun_family = AF_UNIX};
    const char *path = getenv("NOTIFY_SOCKET");
    if (path && (path[0] == '/' || path[0] == '@') && strlen(path) < sizeof supervisor->address.sun_path) {
        memcpy(supervisor->address.sun_path, path, strlen(path));
        supervisor->address.sun_path[0] = path[0] == '@' ? '\0' : '/';
        supervisor->address_length = offsetof(struct sockaddr_un, sun_path) + strlen(path);
    }
    int64_t deadline_us = number_in("WATCHDOG_USEC", 0);
    if (deadline_us > 0 && deadline_us < INT64_MAX / 2000 && number_in("WATCHDOG_PID", getpid()) == getpid())
        supervisor->interval_ns = deadline_us * 1000 / SIGNS_PER_DEADLINE;
}

void supervisor_tell(const struct supervisor *supervisor, const char *state)
{
    int sender = supervisor->address_length ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
    if (sender < 0)
        return;
    sendto(sender, state, strlen(state), MSG_DONTWAIT | MSG_NOSIGNAL, (const struct sockaddr *)&supervisor->address,
           supervisor->address_length);
    close(sender);
}

void supervisor_show_life(struct supervisor *supervisor, int64_t now_ns)
{
    if (!supervisor->interval_ns || now_ns < supervisor->next_ns)
        return;
    supervisor_tell(supervisor, "WATCHDOG=1");
    supervisor->next_ns = now_ns + supervisor->interval_ns;
}
