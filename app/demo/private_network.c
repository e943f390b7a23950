#include "app/demo/private_network.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int write_text(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return -1;
    ssize_t written = write(file, text, strlen(text));
    close(file);
    return written < 0 ? -1 : 0;
}

/* As root of a user namespace, our programs may capture in the network namespace that it owns. */
static int enter_with_user_namespace(void)
{
    char user[32], group[32];
    snprintf(user, sizeof user, "0 %u 1", geteuid());
    snprintf(group, sizeof group, "0 %u 1", getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNET) || write_text("/proc/self/uid_map", user) ||
           write_text("/proc/self/setgroups", "deny") || write_text("/proc/self/gid_map", group);
}

/* With Ethernet's MTU and no merged segments, so that a capture sees the frames that a wire would carry. */
static int raise_loopback(void)
{
    const struct {
        struct nlmsghdr header;
        struct ifinfomsg link;
        struct {
            struct rtattr header;
            uint32_t value;
        } settings[2];
    } request = {
        {.nlmsg_len = sizeof request, .nlmsg_type = RTM_SETLINK, .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK},
        {.ifi_index = (int)if_nametoindex("lo"), .ifi_flags = IFF_UP, .ifi_change = IFF_UP},
        {{{RTA_LENGTH(sizeof(uint32_t)), IFLA_MTU}, 1500}, {{RTA_LENGTH(sizeof(uint32_t)), IFLA_GSO_MAX_SEGS}, 1}},
    };
    struct {
        struct nlmsghdr header;
        struct nlmsgerr result;
    } reply;
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (kernel < 0)
        return -1;
    bool answered = send(kernel, &request, sizeof request, 0) > 0 && recv(kernel, &reply, sizeof reply, 0) > 0;
    int failure = answered ? -reply.result.error : errno;
    close(kernel);
    errno = failure;
    return failure ? -1 : 0;
}

static int enter(void)
{
    return (unshare(CLONE_NEWNET) && enter_with_user_namespace()) || raise_loopback() ? -1 : 0;
}

static int refusal(int code, struct error *err)
{
    return error_set(err, "cannot make a network namespace: %s",
                     code == ENOSPC ? "the system's limit is reached" : strerror(code));
}

int private_network_check(struct error *err)
{
    pid_t child = fork();
    if (child == 0)
        _exit(enter() || socket(AF_PACKET, SOCK_RAW, 0) < 0 ? errno : 0);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return refusal(errno, err);
    return status ? refusal(WIFEXITED(status) ? WEXITSTATUS(status) : EPERM, err) : 0;
}

int private_network_enter(struct error *err)
{
    return enter() ? refusal(errno, err) : 0;
}
