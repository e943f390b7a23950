#include "collector/live/link.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

#define RETRY_NS NS_PER_S
/* Outages this close are one, so that a reader who looks once a second misses none. */
#define FLAPPING_NS (2 * NS_PER_S)

static bool is_running(unsigned flags)
{
    return (flags & (IFF_UP | IFF_RUNNING)) == (IFF_UP | IFF_RUNNING);
}

/* The index of the interface with the name, or 0 unless it is there and running. */
static unsigned find_running(const struct link_watch *watch)
{
    struct ifreq request = {0};
    memcpy(request.ifr_name, watch->interface, IF_NAMESIZE);
    if (ioctl(watch->changes, SIOCGIFFLAGS, &request) < 0 || !is_running(request.ifr_flags))
        return 0;
    return ioctl(watch->changes, SIOCGIFINDEX, &request) < 0 ? 0 : request.ifr_ifindex;
}

int link_watch_start(struct link_watch *watch, const char *interface, const char *source_name, link_reopener *reopen,
                     void *context, struct error *err)
{
    const struct sockaddr_nl links = {AF_NETLINK, .nl_groups = RTMGRP_LINK};
    *watch = (struct link_watch){.source_name = source_name, .reopen = reopen, .context = context};
    snprintf(watch->interface, sizeof watch->interface, "%s", interface);
    watch->changes = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
    if (watch->changes < 0 || bind(watch->changes, (const struct sockaddr *)&links, sizeof links) < 0)
        return error_set(err, "cannot watch the interface: %m");
    watch->index = if_nametoindex(interface);
    watch->is_down = !find_running(watch);
    return 0;
}

/* Returns whether it has been down. Each datagram is one change, and only its start is needed. */
static bool read_changes(struct link_watch *watch)
{
    struct {
        struct nlmsghdr header;
        struct ifinfomsg link;
    } change;
    bool was_down = false;
    for (ssize_t length; (length = recv(watch->changes, &change, sizeof change, 0)) >= 0 || errno == ENOBUFS;) {
        if (length < 0) { /* some changes were lost */
            was_down |= find_running(watch) != watch->index;
        } else if (change.link.ifi_family == AF_UNSPEC && (unsigned)change.link.ifi_index == watch->index) {
            watch->index = change.header.nlmsg_type == RTM_DELLINK ? 0 : watch->index;
            was_down |= !watch->index || !is_running(change.link.ifi_flags);
        }
    }
    return was_down;
}

static bool reopen(struct link_watch *watch)
{
    /* A DPDK port takes every packet socket that appears while it is made for its own. */
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    if (!watch->reopen)
        return true;
    if (clock_steady_ns() < watch->retry_ns || pthread_mutex_trylock(&one_at_a_time))
        return false;
    struct error err;
    const int status = watch->reopen(watch->context, &err);
    pthread_mutex_unlock(&one_at_a_time);
    if (status < 0 && !watch->retry_ns)
        log_warning("source %s cannot be opened again yet: %s", watch->source_name, err.text);
    if (status <= 0)
        watch->retry_ns = status ? clock_steady_ns() + RETRY_NS : 0;
    return status == 0;
}

bool link_watch_check(struct link_watch *watch)
{
    if (!watch->source_name || !(read_changes(watch) || watch->is_down))
        return false;
    const unsigned index = find_running(watch);
    if (index && index != watch->index)
        watch->index = reopen(watch) ? index : 0;
    watch->is_down = !index || index != watch->index;
    return true;
}

void link_watch_stop(struct link_watch *watch)
{
    if (watch->source_name && watch->changes >= 0)
        close(watch->changes);
}

void outage_log_note(struct outage_log *log, bool was_blind, struct source_status *status)
{
    const int64_t now_ns = clock_utc_ns();
    struct outage *latest = &log->latest;
    if (was_blind && (!latest->begin_ns || (latest->end_ns && llabs(now_ns - latest->end_ns) > FLAPPING_NS)))
        latest->begin_ns = log->checked_ns ?: now_ns;
    if (latest->begin_ns && (was_blind || !latest->end_ns))
        latest->end_ns = was_blind ? 0 : max_ns(now_ns, latest->begin_ns);
    log->checked_ns = now_ns;
    status->outage = *latest;
}
