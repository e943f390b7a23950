#include "base/memory.h"
#include "collector/live/arp.h"
#include "collector/live/dpdk/poll_guard.h"
#include "collector/live/dpdk/port.h"

enum { JOINED_BYTES = 1 << 16 };

struct queue {
    struct source source;
    struct port *port;
    struct poll_guard *guard;
    uint16_t number, held_count;
    bool has_met_thread;
    enum stamp_kind latest_stamp;
    int64_t empty_ns; /* when the queue was last about to be found empty; 0 if it has had packets since */
    struct nic_clock_view view;
    struct source_counters counters;
    struct rte_mbuf *held[LIVE_BURST]; /* the burst that the caller is still reading */
    uint8_t joined[LIVE_BURST][JOINED_BYTES];
};

static __attribute__((noinline)) void join_segments(struct queue *queue, size_t index, struct packet *packet)
{
    packet->length = RTE_MIN(packet->wire_length, (uint32_t)JOINED_BYTES);
    packet->data = rte_pktmbuf_read(queue->held[index], 0, packet->length, queue->joined[index]);
    if (!packet->data)
        *packet = (struct packet){.data = queue->joined[index], .time_ns = packet->time_ns, .stamp = STAMP_POLL};
}

static void describe(struct queue *queue, struct packet *packets, int64_t now_ns)
{
    uint8_t source = queue->port->index;
    for (size_t i = 0, count = queue->held_count; i < count; i++) {
        const struct rte_mbuf *buffer = queue->held[i];
        const uint8_t *data = rte_pktmbuf_mtod(buffer, const uint8_t *);
        __builtin_prefetch(data);
        __builtin_prefetch(data + CACHE_LINE);
        packets[i] = (struct packet){
            .data = data,
            .time_ns = now_ns,
            .length = buffer->data_len,
            .wire_length = buffer->pkt_len,
            .link_type = LINK_ETHERNET,
            .source = source,
            .stamp = STAMP_POLL,
        };
        if (UNLIKELY(buffer->pkt_len > buffer->data_len))
            join_segments(queue, i, &packets[i]);
    }
}

static void apply_stamps(struct queue *queue, struct packet *packets, int64_t now_ns)
{
    const struct port *port = queue->port;
    if (port->stamps == PORT_STAMPS_TICKS)
        nic_clock_refresh(&queue->view);
    for (size_t i = 0; i < queue->held_count; i++) {
        if (!(queue->held[i]->ol_flags & port->stamp_flag))
            continue;
        uint64_t stamp = *RTE_MBUF_DYNFIELD(queue->held[i], port->stamp_offset, rte_mbuf_timestamp_t *);
        if (port->stamps != PORT_STAMPS_TICKS) {
            packets[i].time_ns = (int64_t)(stamp * NS_PER_US);
            packets[i].stamp = port->stamps == PORT_STAMPS_FILE_US ? STAMP_FILE : STAMP_KERNEL;
            continue;
        }
        nic_clock_stamp(&queue->view, stamp, now_ns, &packets[i]);
        if (i == 0 && queue->empty_ns)
            nic_clock_note_arrival(&queue->view, stamp, queue->empty_ns, now_ns);
    }
    queue->latest_stamp = packets[0].stamp;
}

static void answer_arp(const struct queue *queue, const struct packet *packets)
{
    const struct port *port = queue->port;
    for (size_t i = 0; i < queue->held_count; i++) {
        uint8_t reply[ARP_REPLY_BYTES];
        if (LIKELY(!arp_answer(&packets[i], port->settings->address, port->mac.addr_bytes, reply)))
            continue;
        struct rte_mbuf *buffer = rte_pktmbuf_alloc(port->pools[queue->number]);
        if (!buffer)
            return;
        buffer->data_len = buffer->pkt_len = sizeof reply;
        memcpy(rte_pktmbuf_mtod(buffer, void *), reply, sizeof reply);
        poll_guard_enter(queue->guard);
        if (!rte_eth_tx_burst(port->id, queue->number, &buffer, 1))
            rte_pktmbuf_free(buffer);
        poll_guard_leave(queue->guard);
    }
}

static int queue_receive(struct source *source, struct packet *packets, struct error *err __attribute__((unused)))
{
    struct queue *queue = (struct queue *)source;
    const struct port *port = queue->port;
    if (UNLIKELY(!queue->has_met_thread)) {
        rte_thread_register(); /* only a thread that DPDK knows gets a cache of buffers */
        queue->has_met_thread = true;
    }
    if (queue->held_count)
        rte_pktmbuf_free_bulk(queue->held, queue->held_count);
    int64_t polled_ns = port->stamps == PORT_STAMPS_TICKS && !port->clock.read_ticks ? clock_utc_ns() : 0;
    poll_guard_enter(queue->guard);
    queue->held_count = rte_eth_rx_burst(port->id, queue->number, queue->held, LIVE_BURST);
    poll_guard_leave(queue->guard);
    if (!queue->held_count) {
        queue->empty_ns = polled_ns;
        return 0;
    }

    int64_t now_ns = clock_utc_ns();
    describe(queue, packets, now_ns);
    if (port->stamps != PORT_STAMPS_NONE)
        apply_stamps(queue, packets, now_ns);
    queue->empty_ns = 0;
    if (port->settings->address.s_addr)
        answer_arp(queue, packets);
    source_count_packets(&queue->counters, packets, queue->held_count);
    return queue->held_count;
}

static void count_port_drops(struct queue *queue)
{
    struct port *port = queue->port;
    struct source_counters *counters = &queue->counters;
    struct rte_eth_stats stats;
    for (size_t i = 0; i < port->sockets.count; i++)
        counters->dropped_queue_full += packet_socket_take_drops(port->sockets.descriptors[i]);
    if (port->id == RTE_MAX_ETHPORTS || rte_eth_stats_get(port->id, &stats) != 0)
        stats = port->last_stats;
    counters->dropped_queue_full += stats.imissed - port->last_stats.imissed;
    counters->dropped_errors += stats.ierrors - port->last_stats.ierrors;
    counters->dropped = counters->dropped_queue_full + counters->dropped_errors;
    /* No loss in itself: the ring fills, and that is counted. */
    counters->dropped_no_buffer += stats.rx_nombuf - port->last_stats.rx_nombuf;
    port->last_stats = stats;
}

static int receive_nothing(struct source *source __attribute__((unused)),
                           struct packet *packets __attribute__((unused)), struct error *err __attribute__((unused)))
{
    return 0;
}

/* It stops counting as resting before it looks, so it never goes on while the port is being made. */
static void rest_if_wanted(struct queue *queue)
{
    struct port *port = queue->port;
    if (queue->source.receive == receive_nothing)
        port->resting_queues--;
    queue->source.receive = port->wants_rest ? receive_nothing : queue_receive;
    if (queue->source.receive == receive_nothing)
        port->resting_queues++;
}

static void queue_read_status(struct source *source, struct source_status *status)
{
    struct queue *queue = (struct queue *)source;
    struct port *port = queue->port;
    if (queue->number == 0)
        count_port_drops(queue);
    *status = source_status_of(port->settings->name, port->driver, queue->latest_stamp, &queue->counters);
    if (queue->number == 0)
        outage_log_note(&port->outages, port_check_link(port), status);
    rest_if_wanted(queue);
    if (port->stamps == PORT_STAMPS_TICKS)
        nic_clock_maintain(&queue->view, status);
}

static void queue_close(struct source *source)
{
    struct queue *queue = (struct queue *)source;
    rte_pktmbuf_free_bulk(queue->held, queue->held_count);
    if (--queue->port->open_queues == 0)
        port_close(queue->port);
    free(queue);
}

struct source *port_queue_open(struct port *port, uint16_t number)
{
    static const enum stamp_kind expected[] = {STAMP_POLL, STAMP_HARDWARE, STAMP_KERNEL, STAMP_FILE};
    struct queue *queue = must_calloc(1, sizeof *queue);
    queue->source = (struct source){.receive = queue_receive, .read_status = queue_read_status, .close = queue_close};
    queue->port = port;
    queue->number = number;
    queue->guard = poll_guard_of(port->index, number);
    queue->latest_stamp = expected[port->stamps];
    queue->view.clock = &port->clock;
    port->open_queues++;
    return &queue->source;
}
