/* The yardstick for `analyze`: libpcap reads a capture, and nothing is done with it. */
#include <inttypes.h>
#include <pcap.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    char error[PCAP_ERRBUF_SIZE] = "usage: pcap_loop CAPTURE";
    pcap_t *file =
        argc == 2 ? pcap_open_offline_with_tstamp_precision(argv[1], PCAP_TSTAMP_PRECISION_NANO, error) : NULL;
    if (!file) {
        fprintf(stderr, "%s\n", error);
        return 2;
    }
    struct pcap_pkthdr *header;
    const u_char *data;
    uint64_t packets = 0;
    int result;
    while ((result = pcap_next_ex(file, &header, &data)) == 1)
        packets++;
    if (result == PCAP_ERROR)
        pcap_perror(file, argv[1]);
    printf("%" PRIu64 "\n", packets);
    pcap_close(file);
    return result == PCAP_ERROR ? 2 : 0;
}
