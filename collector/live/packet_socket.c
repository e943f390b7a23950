#include "collector/live/packet_socket.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/if_packet.h>
#include <net/if_arp.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "base/units.h"

static bool is_packet_socket(int descriptor)
{
    int domain;
    return getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain}) == 0 &&
           domain == AF_PACKET;
}

static bool contains(const struct packet_sockets *sockets, int descriptor)
{
    for (size_t i = 0; sockets && i < sockets->count; i++) {
        if (sockets->descriptors[i] == descriptor)
            return true;
    }
    return false;
}

void packet_sockets_find(const struct packet_sockets *known, struct packet_sockets *found)
{
    found->count = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; found->count < MAX_PACKET_SOCKETS && (entry = readdir(folder));) {
        int64_t number;
        if (parse_integer(entry->d_name, &number) && is_packet_socket((int)number) && !contains(known, (int)number))
            found->descriptors[found->count++] = (int)number;
    }
    closedir(folder);
}

static struct sockaddr_ll binding_of(int descriptor)
{
    struct sockaddr_ll binding = {0};
    getsockname(descriptor, (struct sockaddr *)&binding, &(socklen_t){sizeof binding});
    return binding;
}

void packet_socket_adopt(int descriptor)
{
    static struct sock_filter incoming_only[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, 0),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
    };
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    if (binding_of(descriptor).sll_hatype != ARPHRD_LOOPBACK)
        return;
    /* The option has no effect on a socket that shares its packets with others, as DPDK's do. */
    int group = 0;
    getsockopt(descriptor, SOL_PACKET, PACKET_FANOUT, &group, &(socklen_t){sizeof group});
    struct sock_fprog program = {COUNT_OF(incoming_only), incoming_only};
    if (group)
        setsockopt(descriptor, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
    else
        setsockopt(descriptor, SOL_PACKET, PACKET_IGNORE_OUTGOING, &(int){1}, sizeof(int));
}

void packet_socket_make_promiscuous(int descriptor)
{
    struct packet_mreq request = {.mr_ifindex = binding_of(descriptor).sll_ifindex, .mr_type = PACKET_MR_PROMISC};
    setsockopt(descriptor, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof request);
}

uint64_t packet_socket_take_drops(int descriptor)
{
    struct tpacket_stats stats = {0};
    getsockopt(descriptor, SOL_PACKET, PACKET_STATISTICS, &stats, &(socklen_t){sizeof stats});
    return stats.tp_drops;
}
