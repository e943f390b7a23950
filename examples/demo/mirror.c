/* The switch's mirror port: stamps every frame on `lo` and sends it to the appliance's DPDK port, over memif. */
#include <limits.h>
#include <pcap.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <sched.h>
#include <signal.h>

#undef NS_PER_S /* DPDK's */

#include "base/memory.h"
#include "collector/net/trailer.h"
#include "examples/demo/demo.h"
#include "tap/datagram.h"

enum { PORT = 0, RING_SLOTS = 4096, BUFFERS = 511, SNAP_BYTES = 1600, CAPTURE_BYTES = 32 << 20 };

static struct rte_mempool *pool;
static unsigned dropped;
static volatile sig_atomic_t stopping;

static void stop(int number)
{
    (void)number;
    stopping = 1;
}

static void start_dpdk(const char *socket_path)
{
    char device[PATH_MAX], cores[32];
    snprintf(device, sizeof device, "--vdev=net_memif0,role=client,socket-abstract=no,rsize=12,socket=%s", socket_path);
    snprintf(cores, sizeof cores, "--lcores=0@%d", sched_getcpu());
    char *words[] = {"demo-mirror",       "--no-huge", "-m64",           "--no-pci", "--no-shconf",
                     "--log-level=error", cores,       "--no-telemetry", device};
    cpu_set_t allowed; /* DPDK pins its caller, but we share our cores */
    sched_getaffinity(0, sizeof allowed, &allowed);
    rte_openlog_stream(stderr);
    if (rte_eal_init(COUNT_OF(words), words) < 0)
        errx(2, "cannot start DPDK: %s", rte_strerror(rte_errno));
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void connect_port(void)
{
    pool = rte_pktmbuf_pool_create("frames", BUFFERS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
    if (!pool || rte_eth_dev_configure(PORT, 1, 1, &(struct rte_eth_conf){0}) ||
        rte_eth_rx_queue_setup(PORT, 0, RING_SLOTS, SOCKET_ID_ANY, NULL, pool) ||
        rte_eth_tx_queue_setup(PORT, 0, RING_SLOTS, SOCKET_ID_ANY, NULL) || rte_eth_dev_start(PORT))
        errx(2, "cannot open the memif port");
    int64_t deadline_ns = clock_steady_ns() + 30 * NS_PER_S;
    for (struct rte_eth_link link; rte_eth_link_get_nowait(PORT, &link) || !link.link_status;) {
        if (stopping || clock_steady_ns() > deadline_ns)
            errx(2, "the appliance's port did not come up");
        clock_sleep_ns(NS_PER_MS);
    }
}

/* The kernel stamps a frame as it passes, so reading in batches delays the copy but not its time. */
static pcap_t *open_capture(void)
{
    char problem[PCAP_ERRBUF_SIZE];
    pcap_t *capture = pcap_create("lo", problem);
    if (!capture)
        errx(2, "cannot capture: %s", problem);
    if (pcap_set_snaplen(capture, SNAP_BYTES) || pcap_set_buffer_size(capture, CAPTURE_BYTES) ||
        pcap_set_timeout(capture, 5) || pcap_set_tstamp_precision(capture, PCAP_TSTAMP_PRECISION_NANO) ||
        pcap_activate(capture) < 0 || pcap_setnonblock(capture, 1, problem))
        errx(2, "cannot capture: %s", pcap_geterr(capture));
    return capture;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libpcap's callback type */
static void mirror_frame(u_char *context, const struct pcap_pkthdr *header, const u_char *bytes)
{
    (void)context;
    struct rte_mbuf *copy = rte_pktmbuf_alloc(pool);
    if (!copy) {
        dropped++;
        return;
    }
    uint8_t *frame = memcpy(rte_pktmbuf_mtod(copy, void *), bytes, header->caplen);
    copy->pkt_len = copy->data_len =
        append_trailer(frame, header->caplen, header->ts.tv_sec * NS_PER_S + header->ts.tv_usec);
    if (!rte_eth_tx_burst(PORT, 0, &copy, 1)) {
        rte_pktmbuf_free(copy);
        dropped++;
    }
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: demo-mirror MEMIF_SOCKET");
    signal(SIGTERM, stop);
    start_dpdk(argv[1]);
    connect_port();
    pcap_t *capture = open_capture();
    bound_socket(SOCK_DGRAM, TAP_DEFAULT_PORT); /* never read: it stops ICMP from answering each tap datagram */
    say_ready();
    /* Some rounds after the signal, for the frames that the kernel still holds and then for the appliance. */
    for (int rounds_left = 50; rounds_left; rounds_left -= stopping) {
        clock_sleep_ns(4 * NS_PER_MS);
        int count;
        while ((count = pcap_dispatch(capture, -1, mirror_frame, NULL)) > 0)
            continue;
        if (count < 0)
            errx(2, "cannot capture: %s", pcap_geterr(capture));
    }
    struct pcap_stat counts = {0};
    pcap_stats(capture, &counts);
    if (dropped || counts.ps_drop)
        warnx("dropped %u frames at capture, and %u at the appliance's port", counts.ps_drop, dropped);
    return 0;
}
