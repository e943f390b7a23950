#include "tap/forwarder/pcap_file.h"

#include <errno.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <string.h>
#include <time.h>

#include "tap/datagram.h"

enum { SNAP_LENGTH = 262144, LINK_TYPE_ETHERNET = 1 };

FILE *pcap_file_open(const char *path)
{
    const struct {
        uint32_t nanosecond_magic;
        uint16_t major, minor;
        uint32_t unused[2], snap_length, link_type;
    } header = {0xA1B23C4D, 2, 4, {0}, SNAP_LENGTH, LINK_TYPE_ETHERNET};
    static char buffer[1 << 16];
    FILE *file = fopen(path, "we");
    if (!file)
        return NULL;
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    if (fwrite(&header, sizeof header, 1, file) == 1 && !fflush(file))
        return file;
    int failure = errno;
    fclose(file);
    errno = failure;
    return NULL;
}

static uint16_t ip_checksum(const struct iphdr *ip)
{
    uint16_t words[sizeof *ip / 2];
    memcpy(words, ip, sizeof words);
    uint32_t sum = 0;
    for (size_t i = 0; i < sizeof words / 2; i++)
        sum += words[i];
    sum = (sum & 0xFFFF) + (sum >> 16);
    return ~(sum + (sum >> 16));
}

void pcap_file_add(FILE *file, const void *datagram, size_t length)
{
    struct ether_header ethernet = {.ether_type = htons(ETHERTYPE_IP)};
    struct udphdr udp = {0};
    udp.source = udp.dest = htons(TAP_DEFAULT_PORT);
    udp.len = htons(sizeof udp + length);
    struct iphdr ip = {.version = 4, .ihl = 5, .frag_off = htons(IP_DF), .ttl = IPDEFTTL, .protocol = IPPROTO_UDP};
    ip.tot_len = htons(sizeof ip + sizeof udp + length);
    ip.saddr = ip.daddr = htonl(INADDR_LOOPBACK);
    ip.check = ip_checksum(&ip);

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint32_t frame_bytes = sizeof ethernet + sizeof ip + sizeof udp + length;
    const uint32_t record[] = {now.tv_sec, now.tv_nsec, frame_bytes, frame_bytes};
    fwrite(record, sizeof record, 1, file);
    fwrite(&ethernet, sizeof ethernet, 1, file);
    fwrite(&ip, sizeof ip, 1, file);
    fwrite(&udp, sizeof udp, 1, file);
    fwrite(datagram, length, 1, file);
}
