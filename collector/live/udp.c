#include "collector/live/udp.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <stdalign.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/units.h"
#include "collector/live/link.h"
#include "collector/live/nic_clock.h"

enum { HOP_LIMIT = 64 };

struct slot {
    union socket_address sender;
    struct iovec vector;
    alignas(struct cmsghdr) uint8_t control[128];
    uint8_t bytes[ETHERNET_BYTES + IPV6_BYTES + UDP_BYTES + UINT16_MAX];
};

struct udp_source {
    struct source source;
    const struct source_settings *settings;
    int descriptor;
    struct link_watch link;
    struct outage_log outages;
    struct group_req membership; /* of a multicast group */
    uint8_t index;
    bool is_v4;
    uint16_t ip_id;
    uint32_t kernel_drops; /* wraps */
    struct source_counters counters;
    struct mmsghdr messages[LIVE_BURST];
    struct slot slots[LIVE_BURST];
};

static size_t header_bytes(const struct udp_source *udp)
{
    return ETHERNET_BYTES + (udp->is_v4 ? IPV4_BYTES : IPV6_BYTES) + UDP_BYTES;
}

static void prepare(struct udp_source *udp, size_t index)
{
    struct slot *slot = &udp->slots[index];
    slot->vector = (struct iovec){slot->bytes + header_bytes(udp), UINT16_MAX};
    udp->messages[index].msg_hdr = (struct msghdr){.msg_name = &slot->sender,
                                                   .msg_namelen = sizeof slot->sender,
                                                   .msg_iov = &slot->vector,
                                                   .msg_iovlen = 1,
                                                   .msg_control = slot->control,
                                                   .msg_controllen = sizeof slot->control};
}

/* Leaves `value` as it is if the message has no such item. */
static bool read_control(struct msghdr *message, int level, int type, void *value, size_t size)
{
    for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item; item = CMSG_NXTHDR(message, item)) {
        if (item->cmsg_level == level && item->cmsg_type == type) {
            memcpy(value, CMSG_DATA(item), size);
            return true;
        }
    }
    return false;
}

static void write_ipv4(struct udp_source *udp, struct msghdr *message, uint8_t *ip, size_t udp_bytes)
{
    const struct sockaddr_in *sender = message->msg_name;
    struct in_pktinfo arrival = {.ipi_addr = udp->settings->endpoint.v4.sin_addr};
    read_control(message, IPPROTO_IP, IP_PKTINFO, &arrival, sizeof arrival);
    store_be32(ip - 2, 0x08004500);
    store_be16(ip + 2, IPV4_BYTES + udp_bytes);
    store_be16(ip + 4, udp->ip_id++);
    store_be32(ip + 8, HOP_LIMIT << 24 | IPPROTO_UDP << 16);
    memcpy(ip + 12, &sender->sin_addr, 4);
    memcpy(ip + 16, &arrival.ipi_addr, 4);
    uint32_t sum = 0;
    for (size_t at = 0; at < IPV4_BYTES; at += 2)
        sum += load_be16(ip + at);
    store_be16(ip + 10, UINT16_MAX - sum % UINT16_MAX);
}

static void write_ipv6(const struct udp_source *udp, struct msghdr *message, uint8_t *ip, size_t udp_bytes)
{
    const struct sockaddr_in6 *sender = message->msg_name;
    struct in6_pktinfo arrival = {.ipi6_addr = udp->settings->endpoint.v6.sin6_addr};
    read_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &arrival, sizeof arrival);
    store_be32(ip - 2, 0x86DD6000);
    store_be32(ip + 4, (uint32_t)udp_bytes << 16 | IPPROTO_UDP << 8 | HOP_LIMIT);
    memcpy(ip + 8, &sender->sin6_addr, 16);
    memcpy(ip + 24, &arrival.ipi6_addr, 16);
}

static struct packet make_packet(struct udp_source *udp, size_t index)
{
    struct slot *slot = &udp->slots[index];
    struct msghdr *message = &udp->messages[index].msg_hdr;
    size_t udp_bytes = UDP_BYTES + udp->messages[index].msg_len;
    if (udp->is_v4)
        write_ipv4(udp, message, slot->bytes + ETHERNET_BYTES, udp_bytes);
    else
        write_ipv6(udp, message, slot->bytes + ETHERNET_BYTES, udp_bytes);
    /* The port is at the same place in both kinds of address. */
    uint8_t *header = slot->bytes + header_bytes(udp) - UDP_BYTES;
    memcpy(header, &slot->sender.v4.sin_port, 2);
    memcpy(header + 2, &udp->settings->endpoint.v4.sin_port, 2);
    store_be16(header + 4, udp_bytes);

    struct timespec time;
    bool is_stamped = read_control(message, SOL_SOCKET, SCM_TIMESTAMPNS, &time, sizeof time);
    uint32_t length = header_bytes(udp) + udp->messages[index].msg_len;
    return (struct packet){
        .data = slot->bytes,
        .time_ns = is_stamped ? time.tv_sec * NS_PER_S + time.tv_nsec : clock_utc_ns(),
        .length = length,
        .wire_length = length,
        .link_type = LINK_ETHERNET,
        .source = udp->index,
        .stamp = is_stamped ? STAMP_KERNEL : STAMP_POLL,
    };
}

static int udp_receive(struct source *source, struct packet *packets, struct error *err)
{
    struct udp_source *udp = (struct udp_source *)source;
    int count = recvmmsg(udp->descriptor, udp->messages, LIVE_BURST, MSG_DONTWAIT, NULL);
    if (count < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : error_set(err, "source %s: %m", udp->settings->name);
    for (int i = 0; i < count; i++) {
        packets[i] = make_packet(udp, i);
        prepare(udp, i);
    }
    source_count_packets(&udp->counters, packets, count);
    return count;
}

static void udp_read_status(struct source *source, struct source_status *status)
{
    struct udp_source *udp = (struct udp_source *)source;
    uint32_t memory[SK_MEMINFO_VARS];
    if (getsockopt(udp->descriptor, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof memory}) == 0) {
        udp->counters.dropped_queue_full += memory[SK_MEMINFO_DROPS] - udp->kernel_drops;
        udp->counters.dropped = udp->counters.dropped_queue_full;
        udp->kernel_drops = memory[SK_MEMINFO_DROPS];
    }
    *status = source_status_of(udp->settings->name, "udp", STAMP_KERNEL, &udp->counters);
    status->error_ns = system_clock_error_ns();
    outage_log_note(&udp->outages, link_watch_check(&udp->link), status);
}

static void udp_close(struct source *source)
{
    struct udp_source *udp = (struct udp_source *)source;
    if (udp->descriptor >= 0)
        close(udp->descriptor);
    link_watch_stop(&udp->link);
    free(udp);
}

static int set_option(const struct udp_source *udp, int level, int option, int value)
{
    return setsockopt(udp->descriptor, level, option, &value, sizeof value);
}

/* The kernel doubles what it is asked for. */
static void enlarge_buffer(const struct udp_source *udp)
{
    int wanted = (int)udp->settings->buffer_bytes, granted = 0;
    if (set_option(udp, SOL_SOCKET, SO_RCVBUFFORCE, wanted) < 0)
        set_option(udp, SOL_SOCKET, SO_RCVBUF, wanted);
    getsockopt(udp->descriptor, SOL_SOCKET, SO_RCVBUF, &granted, &(socklen_t){sizeof granted});
    if (granted / 2 < wanted)
        log_warning("source %s has a buffer of only %s, so bursts may be dropped; run `sysctl -w net.core.rmem_max=%d`",
                    udp->settings->name, format_size(granted / 2).text, wanted);
}

static int join_group(struct udp_source *udp, union socket_address *endpoint, struct error *err)
{
    const char *name = udp->settings->join_on;
    struct group_req request = {.gr_interface = name ? if_nametoindex(name) : 0};
    if (name && !request.gr_interface)
        return error_set(err, "there is no interface '%s'", name);
    memcpy(&request.gr_group, endpoint, sizeof *endpoint);
    int level = udp->is_v4 ? IPPROTO_IP : IPPROTO_IPV6;
    if (setsockopt(udp->descriptor, level, MCAST_JOIN_GROUP, &request, sizeof request) < 0)
        return error_set(err, "cannot join the group: %m%s", name ? "" : "; name an interface in 'join_on'");
    udp->membership = request;
    /* Other programs may listen to the group too, even on other interfaces. */
    set_option(udp, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(udp, level, udp->is_v4 ? IP_MULTICAST_ALL : IPV6_MULTICAST_ALL, 0);
    if (!udp->is_v4)
        endpoint->v6.sin6_scope_id = request.gr_interface;
    return 0;
}

/* A membership ends with its interface. The socket and what it holds can stay. */
static int join_again(void *context, struct error *err)
{
    struct udp_source *udp = context;
    const int level = udp->is_v4 ? IPPROTO_IP : IPPROTO_IPV6;
    setsockopt(udp->descriptor, level, MCAST_LEAVE_GROUP, &udp->membership, sizeof udp->membership);
    udp->membership.gr_interface = if_nametoindex(udp->link.interface);
    if (setsockopt(udp->descriptor, level, MCAST_JOIN_GROUP, &udp->membership, sizeof udp->membership) < 0)
        return error_set(err, "cannot join the group: %m");
    return 0;
}

static bool is_same_host(const union socket_address *a, const union socket_address *b)
{
    return a->any.sa_family == b->any.sa_family &&
           (a->any.sa_family == AF_INET ? a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr
                                        : IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr));
}

/* The address that this host would send to the group from, which is of the interface that its route names. */
static union socket_address address_towards(const union socket_address *group)
{
    union socket_address own = {0};
    const int probe = socket(group->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return own;
    if (connect(probe, &group->any, sizeof *group) == 0)
        getsockname(probe, &own.any, &(socklen_t){sizeof own});
    close(probe);
    return own;
}

/* A socket that listens on every address depends on no one interface. */
static int watch_interface(struct udp_source *udp, struct error *err)
{
    const struct source_settings *settings = udp->settings;
    link_reopener *reopen = socket_address_is_group(&settings->endpoint) ? join_again : NULL;
    if (reopen && settings->join_on)
        return link_watch_start(&udp->link, settings->join_on, settings->name, reopen, udp, err);
    const union socket_address own = reopen ? address_towards(&settings->endpoint) : settings->endpoint;
    struct ifaddrs *all, *entry;
    if (getifaddrs(&all) < 0)
        return error_set(err, "cannot list the interfaces: %m");
    for (entry = all; entry && !(entry->ifa_addr && is_same_host(&own, (union socket_address *)entry->ifa_addr));)
        entry = entry->ifa_next;
    const int status = entry ? link_watch_start(&udp->link, entry->ifa_name, settings->name, reopen, udp, err) : 0;
    freeifaddrs(all);
    return status;
}

static int listen_on(struct udp_source *udp, union socket_address endpoint, struct error *err)
{
    udp->descriptor = socket(endpoint.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (udp->descriptor < 0 || set_option(udp, SOL_SOCKET, SO_TIMESTAMPNS, 1) < 0)
        return error_set(err, "%m");
    if (udp->is_v4) {
        set_option(udp, IPPROTO_IP, IP_PKTINFO, 1);
    } else {
        set_option(udp, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
        set_option(udp, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    }
    if (socket_address_is_group(&endpoint) && join_group(udp, &endpoint, err) < 0)
        return -1;
    if (bind(udp->descriptor, &endpoint.any, sizeof endpoint) < 0)
        return errno == EADDRNOTAVAIL ? error_set(err, "no interface of this host has that address")
                                      : error_set(err, "%m");
    enlarge_buffer(udp);
    return 0;
}

struct source *udp_source_open(const struct source_settings *settings, size_t index, struct error *err)
{
    struct udp_source *udp = must_calloc(1, sizeof *udp);
    udp->source = (struct source){udp_receive, udp_read_status, udp_close, .has_deep_buffer = true};
    udp->settings = settings;
    udp->index = index;
    udp->is_v4 = settings->endpoint.any.sa_family == AF_INET;
    for (size_t i = 0; i < LIVE_BURST; i++)
        prepare(udp, i);
    if (listen_on(udp, settings->endpoint, err) < 0 || watch_interface(udp, err) < 0) {
        udp_close(&udp->source);
        return NULL;
    }
    return &udp->source;
}
