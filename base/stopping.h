/* For commands that block SIGINT and SIGTERM, and look for them at points where they can stop cleanly. */
#pragma once

#include <signal.h>
#include <stdbool.h>

static inline bool stop_is_pending(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}
