/* Tells systemd that hoptapd is ready or alive, as sd_notify(3) would, but with libc alone. */
#pragma once

#include <stdint.h>
#include <sys/un.h>

struct supervisor {
    struct sockaddr_un address;
    unsigned address_length; /* 0: there is none */
    int64_t interval_ns;     /* between signs of life; 0 if none are wanted */
    int64_t next_ns;
};

/* From the environment. Where there is none, the other two do nothing. */
void supervisor_find(struct supervisor *supervisor);
/* `state` is `READY=1`, for example. Never waits. */
void supervisor_tell(const struct supervisor *supervisor, const char *state);
/* As often as suits the caller, with the monotonic time. */
void supervisor_show_life(struct supervisor *supervisor, int64_t now_ns);
