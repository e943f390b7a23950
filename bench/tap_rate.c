/*
 * `tap_rate COUNT` fills its ring, prints a loopback port, and then prints how many of its marks a second reach that
 * port from a forwarder started meanwhile.
 */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "tap/datagram.h"
#include "tap/hoptap.h"

enum { BATCH = 64, RECEIVE_BUFFER_BYTES = 64 << 20 };

static int open_receiver(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int receiver = socket(AF_INET, SOCK_DGRAM, 0), size = RECEIVE_BUFFER_BYTES;
    if (bind(receiver, (struct sockaddr *)&address, length) ||
        getsockname(receiver, (struct sockaddr *)&address, &length))
        return -1;
    if (setsockopt(receiver, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof size))
        setsockopt(receiver, SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    return receiver;
}

static uint64_t count_marks(const uint8_t *datagram, size_t length)
{
    uint64_t marks = 0;
    for (size_t at = TAP_HEADER_BYTES; at < length; at += load_le16(datagram + at + TAP_RECORD_LENGTH_AT))
        marks += datagram[at] == TAP_RECORD_MARK;
    return marks;
}

/* Polls, as an appliance does: waking a sleeper would be charged to the forwarder's core. */
static double receive_marks(int receiver, uint64_t expected)
{
    static uint8_t buffers[BATCH][TAP_DEFAULT_DATAGRAM_BYTES];
    struct iovec pieces[BATCH];
    struct mmsghdr messages[BATCH];
    for (size_t i = 0; i < BATCH; i++) {
        pieces[i] = (struct iovec){buffers[i], sizeof buffers[i]};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &pieces[i], .msg_iovlen = 1}};
    }
    uint64_t marks = 0;
    int64_t first_ns = 0, last_ns = clock_steady_ns();
    while (marks < expected && clock_steady_ns() - last_ns < (marks ? NS_PER_S / 2 : 10 * NS_PER_S)) {
        int count = recvmmsg(receiver, messages, BATCH, MSG_DONTWAIT, NULL);
        for (int i = 0; i < count; i++)
            marks += count_marks(buffers[i], messages[i].msg_len);
        if (count > 0)
            last_ns = clock_steady_ns();
        if (marks && !first_ns)
            first_ns = last_ns;
        if (count < BATCH)
            clock_sleep_ns(20 * NS_PER_US);
    }
    return (double)marks * NS_PER_S / (double)max_ns(last_ns - first_ns, 1);
}

int main(int argc, char **argv)
{
    uint64_t count = argc == 2 ? strtoull(argv[1], NULL, 10) : 0;
    for (uint64_t id = 0; id < count; id++)
        HOPTAP_MARK("bench.mark", id);
    int receiver = count && !hoptap_dropped() ? open_receiver() : -1;
    if (receiver < 0) {
        fputs("tap_rate needs a COUNT that fits HOPTAP_SLOTS, room for that ring, and a loopback socket\n", stderr);
        return 2;
    }
    printf("%.0f\n", receive_marks(receiver, count));
    return 0;
}
