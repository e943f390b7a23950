/* Tells systemd that a service is ready, alive or stopping (see sd_notify(3)). Elsewhere it does nothing. */
#pragma once

#include <stdint.h>
#include <sys/un.h>

struct supervisor {
    struct sockaddr_un address;
    unsigned address_length; /* 0: there is none */
    int64_t interval_ns;     /* between signs of life; 0 if none are wanted */
    int64_t next_ns;
};

/* Before any thread starts: it takes systemd's variables out of the environment, so that no child answers for us. */
void supervisor_find(struct supervisor *supervisor);
/* `state` is `READY=1`, for example. Never waits. */
void supervisor_tell(const struct supervisor *supervisor, const char *state);
/* As often as suits the caller, with the monotonic time. */
void supervisor_show_life(struct supervisor *supervisor, int64_t now_ns);
