/* What the demo's programs share. They talk over the loopback interface of a network namespace of their own. */
#pragma once

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>

#include "base/clock.h"

enum { LINE_A_PORT = 26400, LINE_B_PORT = 26401, VENUE_PORT = 9876, LINES = 2 };

static inline struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
}

static inline int must(int result, const char *what)
{
    if (result < 0)
        err(2, "cannot %s", what);
    return result;
}

static inline int bound_socket(int type, int port)
{
    struct sockaddr_in address = loopback(port);
    int made = must(socket(AF_INET, type, 0), "open a socket");
    must(bind(made, (struct sockaddr *)&address, sizeof address), "bind a port");
    return made;
}

static inline void send_without_delay(int connection)
{
    must(setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "set TCP_NODELAY");
}

/* `hopstitch demo` waits for this before it starts the next program. */
static inline void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

/* Where it is allowed, so that the rest of the machine's work shows less in the hops. Later threads inherit it. */
static inline void ask_for_real_time(void)
{
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
}

/* Stands for real work: it keeps the core busy. */
static inline void work_for(int64_t duration_ns)
{
    for (int64_t end_ns = clock_steady_ns() + duration_ns; clock_steady_ns() < end_ns;)
        continue;
}

static inline uint32_t chance_below(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)((*seed >> 32) * limit >> 32);
}
