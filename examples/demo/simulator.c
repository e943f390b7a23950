/*
 * Writes the capture that the mirror might have seen, for hosts that cannot run the real programs. It follows the same
 * plot, but its latencies are drawn at random and measure nothing.
 */
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

#include "collector/files/pcapng_writer.h"
#include "collector/net/trailer.h"
#include "examples/demo/exchange.h"
#include "examples/demo/plot.h"
#include "tap/datagram.h"

enum { TRADER_PORT = 40000, TRADER_PID = 1000, MAX_PENDING = 1024, FRAME_BYTES = 640, LINK_TYPE_ETHERNET = 1 };

struct frame {
    int64_t time_ns;
    size_t length;
    uint8_t bytes[FRAME_BYTES];
};

struct endpoint {
    struct fix_session session;
    uint16_t port;
    uint32_t sent_bytes;
    int64_t free_ns; /* when it has done all its work so far */
};

struct simulation {
    struct pcapng_writer *writer;
    uint64_t seed, next_order_id, tap_sequence;
    int64_t started_ns, stall_period_ns, replies_free_ns;
    uint16_t ip_id;
    struct endpoint trader, venue;
    size_t pending_count;
    struct frame pending[MAX_PENDING]; /* made, but not yet due */
};

static int64_t about(struct simulation *simulation, int64_t usual_ns)
{
    int64_t tail_ns = chance_below(&simulation->seed, 100) ? 0 : chance_below(&simulation->seed, 3 * usual_ns);
    return usual_ns + chance_below(&simulation->seed, usual_ns / 4) + tail_ns;
}

static void add_frame(struct simulation *simulation, int64_t time_ns, uint8_t protocol, const void *transport,
                      size_t transport_length, const void *payload, size_t length)
{
    if (simulation->pending_count == MAX_PENDING)
        errx(2, "too many frames are in flight");
    struct ether_header ethernet = {.ether_type = htons(ETHERTYPE_IP)};
    struct iphdr ip = {.version = 4, .ihl = 5, .id = htons(simulation->ip_id++), .ttl = IPDEFTTL, .protocol = protocol};
    ip.tot_len = htons(sizeof ip + transport_length + length);
    ip.saddr = ip.daddr = htonl(INADDR_LOOPBACK);
    struct frame *frame = &simulation->pending[simulation->pending_count++];
    uint8_t *at = mempcpy(mempcpy(frame->bytes, &ethernet, sizeof ethernet), &ip, sizeof ip);
    at = mempcpy(mempcpy(at, transport, transport_length), payload, length);
    frame->time_ns = time_ns;
    frame->length = append_trailer(frame->bytes, at - frame->bytes, time_ns);
}

static void add_datagram(struct simulation *simulation, int64_t time_ns, int port, const void *payload, size_t length)
{
    struct udphdr udp = {.source = htons(TRADER_PORT + 1), .dest = htons(port), .len = htons(sizeof udp + length)};
    add_frame(simulation, time_ns, IPPROTO_UDP, &udp, sizeof udp, payload, length);
}

/* It acknowledges nothing: when a segment is made, the peer's earlier ones may not be due yet. */
static void add_segment(struct simulation *simulation, struct endpoint *from, const struct endpoint *to,
                        const struct fix_message *message)
{
    struct tcphdr tcp = {.source = htons(from->port),
                         .dest = htons(to->port),
                         .seq = htonl(from->sent_bytes),
                         .doff = sizeof tcp / 4,
                         .psh = 1,
                         .window = UINT16_MAX};
    from->sent_bytes += message->length;
    add_frame(simulation, from->free_ns, IPPROTO_TCP, &tcp, sizeof tcp, message->text, message->length);
}

static uint8_t *put_number(uint8_t *at, uint64_t number, size_t bytes)
{
    number = htole64(number);
    return mempcpy(at, &number, bytes);
}

static uint8_t *put_text(uint8_t *at, const char *text)
{
    return mempcpy(put_number(at, strlen(text), 1), text, strlen(text));
}

/* Fills in the header of the record whose body ends at `end`, and returns where the next record's body starts. */
static uint8_t *close_record(uint8_t *body, uint8_t *end, enum tap_record_kind kind, unsigned flags)
{
    uint8_t *record = body - TAP_RECORD_HEADER_BYTES;
    put_number(record, kind | flags << 8 | (end - record) << 16, TAP_RECORD_HEADER_BYTES);
    return end + TAP_RECORD_HEADER_BYTES;
}

struct mark {
    const char *point;
    uint64_t id, link;
    const char *symbol;
    bool from_replies;
};

/* A whole tap datagram for one mark, as a sender without libhoptap might make it. */
static void add_mark(struct simulation *simulation, int64_t time_ns, struct mark mark)
{
    uint8_t datagram[256];
    uint8_t *at = put_number(mempcpy(datagram, TAP_MAGIC, TAP_MAGIC_BYTES), TAP_VERSION | TAP_HEADER_BYTES << 16, 4);
    uint8_t *body = put_number(at, simulation->started_ns, 8) + 8 + TAP_RECORD_HEADER_BYTES; /* numbered once due */

    at = put_number(put_number(body, TRADER_PID, 4), 50, 4);
    body = close_record(body, put_text(put_text(put_text(at, "simulated"), "trader"), "1.0"), TAP_RECORD_SENDER, 0);

    at = put_number(put_number(body, TRADER_PID + mark.from_replies, 4), 0, 8);
    body = close_record(body, put_text(at, mark.from_replies ? "replies" : "strategy"), TAP_RECORD_THREAD, 0);

    at = put_number(put_text(put_number(body, 1, 4), mark.point), mark.symbol != NULL, 1);
    at = mark.symbol ? put_text(put_number(at, TAP_FIELD_TEXT, 1), "Symbol") : at;
    body = close_record(body, at, TAP_RECORD_POINT, 0);

    at = put_number(put_number(put_number(body, 1, 4), time_ns, 8), mark.id, 8);
    at = mark.link ? put_number(at, mark.link, 8) : at;
    at = mark.symbol ? put_text(at, mark.symbol) : at;
    close_record(body, at, TAP_RECORD_MARK, mark.link ? TAP_MARK_HAS_LINK : 0);
    add_datagram(simulation, time_ns + 100 * NS_PER_US, TAP_DEFAULT_PORT, datagram, at - datagram);
}

/* Returns whether the trader then sends a replace. */
static bool answer(struct simulation *simulation, uint64_t order_id, const struct fix_message *request,
                   struct fix_message *replace)
{
    struct endpoint *venue = &simulation->venue, *trader = &simulation->trader;
    int64_t delay_ns = venue_delay_ns(&simulation->seed);
    if (delay_ns < 0)
        return false;
    struct fix_message replies[MAX_REPLIES];
    venue->free_ns = max_ns(venue->free_ns, trader->free_ns);
    size_t count = exchange_answer(&venue->session, &simulation->seed, venue->free_ns, request, replies);
    for (size_t i = 0; i < count; i++) {
        venue->free_ns += i ? about(simulation, 6000) : delay_ns;
        add_segment(simulation, venue, trader, &replies[i]);
        simulation->replies_free_ns = max_ns(simulation->replies_free_ns, venue->free_ns) + about(simulation, 4000);
        if (exchange_acknowledges(&replies[i]))
            add_mark(simulation, simulation->replies_free_ns,
                     (struct mark){"ack.handled", order_id, .from_replies = true});
    }
    if (!exchange_leaves_resting(&replies[count - 1]))
        return false;
    trader->free_ns = simulation->replies_free_ns;
    fix_replace(&trader->session, trader->free_ns, &replies[count - 1], replace);
    add_segment(simulation, trader, venue, replace);
    return true;
}

static void trade(struct simulation *simulation, const struct quote *quote)
{
    struct endpoint *trader = &simulation->trader;
    add_mark(simulation, trader->free_ns, (struct mark){"feed.decoded", quote->sequence, .symbol = quote->symbol});
    trader->free_ns += about(simulation, 450);
    if (!worth_trading(quote))
        return;
    uint64_t order_id = simulation->next_order_id++;
    add_mark(simulation, trader->free_ns, (struct mark){"strategy.decided", quote->sequence, .link = order_id});
    bool stalls = risk_check_stalls(quote, trader->free_ns - simulation->started_ns, simulation->stall_period_ns);
    trader->free_ns += stalls ? STALL_NS + about(simulation, 100) : about(simulation, 950);
    add_mark(simulation, trader->free_ns, (struct mark){"risk.checked", .id = order_id});
    trader->free_ns += about(simulation, 3000);
    struct fix_message order;
    fix_order(&trader->session, trader->free_ns, order_id, quote, &order);
    add_segment(simulation, trader, &simulation->venue, &order);
    struct fix_message replace;
    if (answer(simulation, order_id, &order, &replace))
        answer(simulation, order_id, &replace, &order);
}

static void publish(struct simulation *simulation, int64_t now_ns, const struct market_datagram *datagram)
{
    int64_t arrived_ns = TIME_NONE;
    for (int turn = LINES; turn--;) {
        int line = (datagram->first_line + turn) % LINES;
        if (datagram->lost[line])
            continue;
        arrived_ns = now_ns + turn * about(simulation, 1500);
        add_datagram(simulation, arrived_ns, line ? LINE_B_PORT : LINE_A_PORT, datagram->bytes, datagram->length);
    }
    if (arrived_ns == TIME_NONE)
        return;
    simulation->trader.free_ns = max_ns(simulation->trader.free_ns, arrived_ns) + about(simulation, 4000);
    struct market_reader reader = market_read(datagram->bytes, datagram->length);
    for (struct quote quote; market_next_quote(&reader, &quote);)
        trade(simulation, &quote);
}

static int latest_first(const void *left, const void *right)
{
    int64_t a = ((const struct frame *)left)->time_ns, b = ((const struct frame *)right)->time_ns;
    return (a < b) - (a > b);
}

static void number_tap_datagram(struct simulation *simulation, struct frame *frame)
{
    uint8_t *payload = frame->bytes + sizeof(struct ether_header) + sizeof(struct iphdr) + sizeof(struct udphdr);
    if (memcmp(payload, TAP_MAGIC, TAP_MAGIC_BYTES) != 0)
        return;
    store_le64(payload + TAP_SEQUENCE_AT, simulation->tap_sequence++);
    append_trailer(frame->bytes, frame->length - STAMP_BYTES, frame->time_ns);
}

static void write_due(struct simulation *simulation, int64_t now_ns)
{
    qsort(simulation->pending, simulation->pending_count, sizeof(struct frame), latest_first);
    while (simulation->pending_count && simulation->pending[simulation->pending_count - 1].time_ns <= now_ns) {
        struct frame *frame = &simulation->pending[--simulation->pending_count];
        number_tap_datagram(simulation, frame);
        struct packet packet = {frame->bytes, frame->time_ns, frame->length, frame->length,
                                .link_type = LINK_TYPE_ETHERNET};
        struct error problem;
        if (pcapng_writer_add(simulation->writer, &packet, NULL, &problem))
            errx(2, "%s", problem.text);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: demo-simulator CAPTURE DURATION_NS STALL_PERIOD_NS");
    static struct simulation simulation = {
        .seed = 1,
        .next_order_id = FIRST_ORDER_ID,
        .trader = {{"TRADER", "VENUE", 0}, .port = TRADER_PORT},
        .venue = {{"VENUE", "TRADER", 0}, .port = VENUE_PORT},
    };
    int64_t end_ns = clock_utc_ns();
    simulation.started_ns = end_ns - positive_ns(argv[2]);
    simulation.stall_period_ns = positive_ns(argv[3]);
    struct error problem;
    if (!(simulation.writer = pcapng_writer_open(argv[1], "Simulated by hopstitch demo", &problem)))
        errx(2, "%s", problem.text);

    struct market market;
    struct market_datagram datagram;
    market_start(&market, 2);
    for (int64_t now_ns = simulation.started_ns; now_ns < end_ns; now_ns += datagram.pause_ns + 8 * NS_PER_US) {
        write_due(&simulation, now_ns);
        market_next(&market, now_ns, &datagram);
        publish(&simulation, now_ns, &datagram);
    }
    write_due(&simulation, INT64_MAX);
    if (pcapng_writer_close(simulation.writer, &problem))
        errx(2, "%s", problem.text);
    return 0;
}
