#include "collector/live/dpdk/port.h"

#include <rte_alarm.h>
#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_mbuf_dyn.h>
#include <semaphore.h>

#include "base/log.h"
#include "base/memory.h"
#include "collector/live/dpdk/device.h"
#include "collector/live/dpdk/dpdk.h"
#include "collector/live/dpdk/eal.h"

enum { POOL_CACHE = 256, SEND_RING = 512, USUAL_RSS_KEY_BYTES = 40 };

#define LINK_NEGOTIATION_NS (15 * NS_PER_S)

static uint16_t find_port(const char *device)
{
    struct rte_dev_iterator iterator;
    char name[RTE_ETH_NAME_MAX_LEN];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(device, ","), device);
    if (rte_eth_iterator_init(&iterator, name) < 0)
        return RTE_MAX_ETHPORTS;
    uint16_t id = rte_eth_iterator_next(&iterator);
    if (id != RTE_MAX_ETHPORTS)
        rte_eth_iterator_cleanup(&iterator);
    return id;
}

static int probe(const struct source_settings *settings, struct error *err)
{
    struct buffer arguments = {0};
    int status = device_append_arguments(&arguments, settings, err);
    if (status == 0 && (status = rte_dev_probe(buffer_text(&arguments))) < 0)
        eal_fail(err, "DPDK cannot make this virtual port", status);
    buffer_free(&arguments);
    return status < 0 ? -1 : 0;
}

static int make_virtual_port(struct port *port, struct error *err)
{
    struct packet_sockets earlier;
    packet_sockets_find(NULL, &earlier);
    if (probe(port->settings, err) < 0)
        return -1;
    if (device_has_driver(port->settings->device, "net_af_packet"))
        packet_sockets_find(&earlier, &port->sockets);
    for (size_t i = 0; i < port->sockets.count; i++)
        packet_socket_adopt(port->sockets.descriptors[i]);
    return 0;
}

static int attach(struct port *port, struct rte_eth_dev_info *info, struct error *err)
{
    if (!device_is_pci(port->settings->device) && make_virtual_port(port, err) < 0)
        return -1;
    uint16_t id = find_port(port->settings->device);
    if (id == RTE_MAX_ETHPORTS || rte_eth_dev_info_get(id, info) < 0)
        return error_set(err, "no DPDK network driver took it; most NICs must first be bound to vfio-pci "
                              "(`dpdk-devbind.py --status`), and need their librte-net package");
    port->id = id;
    if (!port->driver[0]) /* other threads read it while the port is made again */
        snprintf(port->driver, sizeof port->driver, "%s", info->driver_name);
    rte_eth_macaddr_get(id, &port->mac);
    return 0;
}

static int choose_stamps(struct port *port, const struct rte_eth_dev_info *info, struct error *err)
{
    enum source_timestamps wanted = port->settings->timestamps;
    if (wanted != SOURCE_TIMESTAMPS_SOFTWARE && info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_TIMESTAMP) {
        port->stamps = PORT_STAMPS_TICKS;
    } else if (wanted == SOURCE_TIMESTAMPS_HARDWARE) {
        return error_set(err, "the driver %s has no hardware timestamps; leave out 'timestamps'", port->driver);
    } else if (strcmp(port->driver, "net_pcap") == 0) {
        /* It stamps packets although it does not offer to. */
        char *file = device_argument(port->settings->device, "rx_pcap");
        port->stamps = file ? PORT_STAMPS_FILE_US : PORT_STAMPS_KERNEL_US;
        free(file);
    }
    if (port->stamps && rte_mbuf_dyn_rx_timestamp_register(&port->stamp_offset, &port->stamp_flag) < 0)
        return eal_fail(err, "cannot ask for timestamps", rte_errno);
    return 0;
}

/*
 * A key that repeats every 16 bits hashes both directions of a connection alike. UDP ports stay out of the hash, since
 * fragments have none and would leave their flow's queue.
 */
static int spread_over_queues(const struct rte_eth_dev_info *info, struct rte_eth_conf *config, struct error *err)
{
    static uint8_t key[UINT8_MAX];
    for (size_t i = 0; i < sizeof key; i++)
        key[i] = i % 2 ? 0x5A : 0x6D;
    uint64_t fields = (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP) & info->flow_type_rss_offloads;
    if (!fields)
        return error_set(err, "the driver %s cannot spread packets over queues; leave out 'queues'", info->driver_name);
    config->rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    config->rx_adv_conf.rss_conf = (struct rte_eth_rss_conf){
        .rss_key = key,
        .rss_key_len = info->hash_key_size ? info->hash_key_size : USUAL_RSS_KEY_BYTES,
        .rss_hf = fields,
    };
    return 0;
}

static uint32_t choose_mtu(const struct source_settings *settings, const struct rte_eth_dev_info *info)
{
    uint32_t largest = RTE_MIN((uint32_t)info->max_mtu, info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
    return settings->mtu == DEFAULT_MTU ? RTE_MIN(largest, (uint32_t)DEFAULT_MTU) : settings->mtu;
}

/* Some drivers do not start without a queue for sending, so each gets them, used or not. */
static uint16_t count_send_queues(const struct port *port, const struct rte_eth_dev_info *info)
{
    return RTE_MIN(port->settings->queues, info->max_tx_queues);
}

static int configure(struct port *port, const struct rte_eth_dev_info *info, struct error *err)
{
    const struct source_settings *settings = port->settings;
    struct rte_eth_conf config = {0};
    if (settings->queues > info->max_rx_queues)
        return error_set(err, "it has only %d receive queue%s", info->max_rx_queues,
                         info->max_rx_queues == 1 ? "" : "s");
    if (settings->address.s_addr && count_send_queues(port, info) < settings->queues)
        return error_set(err, "it cannot send, so it cannot answer ARP for 'address'");
    if (port->stamps == PORT_STAMPS_TICKS)
        config.rxmode.offloads = RTE_ETH_RX_OFFLOAD_TIMESTAMP;
    /* A virtual port's frames are sized, and spread over its queues, by whatever feeds it. */
    if (device_is_pci(settings->device)) {
        config.rxmode.mtu = choose_mtu(settings, info);
        if (settings->queues > 1 && spread_over_queues(info, &config, err) < 0)
            return -1;
    }
    int status = rte_eth_dev_configure(port->id, settings->queues, count_send_queues(port, info), &config);
    return status < 0 ? eal_fail(err, "cannot configure it", status) : 0;
}

static int set_up_queues(struct port *port, const struct rte_eth_dev_info *info, struct error *err)
{
    const struct source_settings *settings = port->settings;
    size_t room = device_frame_bytes(settings) + RTE_PKTMBUF_HEADROOM;
    if (room > UINT16_MAX)
        return error_set(err, "its frames are too large for DPDK's buffers");
    uint16_t receive_ring = settings->ring_packets, send_ring = SEND_RING;
    int node = rte_eth_dev_socket_id(port->id);
    int status = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &receive_ring, &send_ring);
    for (uint16_t i = 0; i < settings->queues && status >= 0; i++) {
        char name[RTE_MEMPOOL_NAMESIZE];
        snprintf(name, sizeof name, "source%d.%d", port->index, i);
        if (!port->pools[i])
            port->pools[i] = rte_pktmbuf_pool_create(name, device_buffer_count(settings), POOL_CACHE, 0, room, node);
        if (!port->pools[i])
            return eal_fail(err, "no room for its buffers (add hugepages, or lower 'ring')", rte_errno);
        status = rte_eth_rx_queue_setup(port->id, i, receive_ring, node, NULL, port->pools[i]);
        if (status >= 0 && i < count_send_queues(port, info))
            status = rte_eth_tx_queue_setup(port->id, i, send_ring, node, NULL);
    }
    return status < 0 ? eal_fail(err, "cannot set up its queues", status) : 0;
}

static void take_all_traffic(const struct port *port)
{
    if (port->sockets.count) {
        packet_socket_make_promiscuous(port->sockets.descriptors[0]);
        return;
    }
    if (rte_eth_promiscuous_enable(port->id) < 0 && device_is_pci(port->settings->device))
        log_warning("source %s cannot be made promiscuous, so it may miss mirrored traffic", port->settings->name);
    rte_eth_allmulticast_enable(port->id);
}

static bool read_ticks(void *context, uint64_t *ticks)
{
    const struct port *port = context;
    return rte_eth_read_clock(port->id, ticks) == 0;
}

static int start(struct port *port, struct error *err)
{
    struct rte_eth_dev_info info = {0};
    if (attach(port, &info, err) < 0 || choose_stamps(port, &info, err) < 0 || configure(port, &info, err) < 0 ||
        set_up_queues(port, &info, err) < 0)
        return -1;
    int status = rte_eth_dev_start(port->id);
    if (status < 0)
        return eal_fail(err, "cannot start it", status);
    if (port->settings->promiscuous)
        take_all_traffic(port);
    if (port->stamps == PORT_STAMPS_TICKS)
        nic_clock_start(&port->clock, read_ticks(port, &(uint64_t){0}) ? read_ticks : NULL, port);
    return 0;
}

struct closing {
    uint16_t id;
    sem_t done;
};

static void shut_down(void *context)
{
    struct closing *closing = context;
    rte_eth_dev_stop(closing->id);
    rte_eth_dev_close(closing->id);
    sem_post(&closing->done);
}

/* A memif port closes on DPDK's interrupt thread, which might otherwise be handling the peer's exit at the same time.
 */
static void close_device(const struct port *port)
{
    struct closing closing = {port->id};
    sem_init(&closing.done, 0, 0);
    if (!device_has_driver(port->driver, "net_memif") || rte_eal_alarm_set(1, shut_down, &closing) < 0)
        shut_down(&closing);
    while (sem_wait(&closing.done) < 0)
        continue;
    sem_destroy(&closing.done);
}

void port_close(struct port *port)
{
    eal_hold_messages();
    if (port->id != RTE_MAX_ETHPORTS)
        close_device(port);
    eal_show_messages();
    link_watch_stop(&port->link);
    for (size_t i = 0; i < MAX_QUEUES; i++)
        rte_mempool_free(port->pools[i]);
    free(port);
}

/* Its pools stay, since packets from them may still be in use. */
static int make_again(void *context, struct error *err)
{
    struct port *port = context;
    port->wants_rest = true;
    if (port->resting_queues < (size_t)port->settings->queues)
        return 1;
    char name[RTE_ETH_NAME_MAX_LEN];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(port->settings->device, ","), port->settings->device);
    eal_hold_messages();
    if (port->id != RTE_MAX_ETHPORTS)
        close_device(port);
    rte_eal_hotplug_remove("vdev", name);
    port->id = RTE_MAX_ETHPORTS;
    port->sockets.count = 0;
    port->last_stats = (struct rte_eth_stats){0};
    eal_hold_messages();
    const int status = start(port, err);
    eal_show_messages();
    port->wants_rest = status < 0;
    return status;
}

static int watch_link(struct port *port, struct error *err)
{
    const struct source_settings *settings = port->settings;
    /* A virtual port's other side may be started at any later time. */
    port->link_due_ns = device_is_pci(settings->device) ? clock_steady_ns() + LINK_NEGOTIATION_NS : INT64_MAX;
    if (!device_has_driver(settings->device, "net_af_packet") && !device_has_driver(settings->device, "net_pcap"))
        return 0;
    char *name = device_argument(settings->device, "iface") ?: device_argument(settings->device, "rx_iface");
    const int status =
        name && if_nametoindex(name) ? link_watch_start(&port->link, name, settings->name, make_again, port, err) : 0;
    free(name);
    return status;
}

bool port_check_link(struct port *port)
{
    if (port->link.source_name)
        return link_watch_check(&port->link);
    struct rte_eth_link link;
    if (rte_eth_link_get_nowait(port->id, &link) < 0 || link.link_status)
        port->link_due_ns = 0;
    else if (clock_steady_ns() >= port->link_due_ns)
        return true;
    return false;
}

int dpdk_port_open(const struct source_settings *settings, size_t index, struct source **queues, struct error *err)
{
    struct port *port = must_calloc(1, sizeof *port);
    port->settings = settings;
    port->index = index;
    port->id = RTE_MAX_ETHPORTS;
    eal_hold_messages();
    if (watch_link(port, err) < 0 || start(port, err) < 0) {
        port_close(port);
        return -1;
    }
    eal_show_messages();
    for (uint16_t i = 0; i < settings->queues; i++)
        queues[i] = port_queue_open(port, i);
    return 0;
}
