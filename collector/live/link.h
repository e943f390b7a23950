/* Notices when the interface under a source goes away, is set down or loses its link, and when it is back. */
#pragma once

#include <net/if.h>

#include "collector/source.h"

/* Opens the source on the interface that now has the name. 1 if it has to be asked again, and -1 on failure. */
typedef int link_reopener(void *context, struct error *err);

/* `{0}` watches nothing. */
struct link_watch {
    char interface[IF_NAMESIZE];
    const char *source_name;
    link_reopener *reopen;
    void *context;
    int changes;      /* a netlink socket. It keeps even those that came and went during a stall */
    unsigned index;   /* of the interface that the source is open on; 0 if that has been removed */
    int64_t retry_ns; /* on the steady clock; 0 unless reopening has failed */
    bool is_down;
};

/* Just before the source is opened. `reopen` may be NULL if the source needs nothing. */
int link_watch_start(struct link_watch *watch, const char *interface, const char *source_name, link_reopener *reopen,
                     void *context, struct error *err);
/* Whether the source has been blind at any time since the last call. Reopens it if it can. */
bool link_watch_check(struct link_watch *watch);
void link_watch_stop(struct link_watch *watch);

/* Keeps a source's latest outage. Starts as `{0}`. */
struct outage_log {
    struct outage latest;
    int64_t checked_ns;
};

/* At each reading of its status. */
void outage_log_note(struct outage_log *log, bool was_blind, struct source_status *status);
