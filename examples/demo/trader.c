/* A tapped trader: reads the feed, takes large quotes, checks risk and sends FIX orders. */
#include <hoptap.h>
#include <poll.h>
#include <pthread.h>

#include "examples/demo/exchange.h"
#include "examples/demo/plot.h"

struct trader {
    pthread_mutex_t sending; /* both threads send on the session */
    struct fix_session session;
    struct fix_reader replies;
    uint64_t next_sequence, next_order_id;
    int64_t started_ns, stall_period_ns;
};

static void check_risk(const struct trader *trader, const struct quote *quote)
{
    HOPTAP_FUNCTION();
    bool stalls = risk_check_stalls(quote, clock_steady_ns() - trader->started_ns, trader->stall_period_ns);
    work_for(stalls ? STALL_NS : 900);
}

static void on_quote(struct trader *trader, const struct quote *quote)
{
    HOPTAP_FUNCTION();
    /* The ID is the feed's sequence number, which the appliance also reads off the wire. */
    HOPTAP_MARK("feed.decoded", quote->sequence, HOPTAP_FIELD("Symbol", quote->symbol));
    work_for(400);
    if (!worth_trading(quote))
        return;

    /* From here on the tick is an order, known by its ClOrdID. */
    uint64_t order_id = trader->next_order_id++;
    HOPTAP_LINK("strategy.decided", quote->sequence, order_id, HOPTAP_FIELD("shares", quote->shares));

    check_risk(trader, quote);
    HOPTAP_MARK("risk.checked", order_id);

    HOPTAP_SCOPE("send_order");
    struct fix_message order;
    pthread_mutex_lock(&trader->sending);
    fix_order(&trader->session, clock_utc_ns(), order_id, quote, &order);
    if (!fix_send(trader->replies.connection, &order))
        err(2, "cannot send an order");
    pthread_mutex_unlock(&trader->sending);
}

/* Whichever line brings a message first wins. */
static void read_line(struct trader *trader, int line)
{
    uint8_t datagram[MARKET_DATAGRAM_BYTES];
    struct market_reader reader =
        market_read(datagram, must(recv(line, datagram, sizeof datagram, 0), "read the feed"));
    if (reader.sequence < trader->next_sequence)
        return;
    for (struct quote quote; market_next_quote(&reader, &quote);)
        on_quote(trader, &quote);
    trader->next_sequence = reader.sequence;
}

static void name_and_prepare_thread(const char *name)
{
    pthread_setname_np(pthread_self(), name);
    int failure = hoptap_prepare(); /* optional: it keeps the set-up out of the first mark */
    if (failure)
        errx(2, "cannot set up the tap: %s", strerror(-failure));
}

static void chase(struct trader *trader, const struct fix_message *report)
{
    struct fix_message replace;
    pthread_mutex_lock(&trader->sending);
    fix_replace(&trader->session, clock_utc_ns(), report, &replace);
    if (!fix_send(trader->replies.connection, &replace))
        err(2, "cannot send a replace");
    pthread_mutex_unlock(&trader->sending);
}

static void *read_replies(void *argument)
{
    struct trader *trader = argument;
    name_and_prepare_thread("replies");
    for (struct fix_message reply; fix_receive(&trader->replies, &reply);) {
        struct fix_value order_id = fix_get(&reply, FIX_CL_ORD_ID);
        if (exchange_acknowledges(&reply))
            HOPTAP_MARK("ack.handled", order_id.text);
        if (exchange_leaves_resting(&reply))
            chase(trader, &reply);
    }
    errx(2, "the venue has closed the session");
}

static void log_on(struct trader *trader)
{
    struct sockaddr_in venue = loopback(VENUE_PORT);
    int connection = trader->replies.connection = must(socket(AF_INET, SOCK_STREAM, 0), "open a socket");
    must(connect(connection, (struct sockaddr *)&venue, sizeof venue), "reach the venue");
    send_without_delay(connection);
    struct fix_message logon;
    fix_logon(&trader->session, clock_utc_ns(), &logon);
    if (!fix_send(connection, &logon) || !fix_receive(&trader->replies, &logon))
        errx(2, "cannot log on");
}

static void *follow_feed(void *argument)
{
    struct trader *trader = argument;
    name_and_prepare_thread("strategy");
    struct pollfd lines[LINES] = {{bound_socket(SOCK_DGRAM, LINE_A_PORT), POLLIN, 0},
                                  {bound_socket(SOCK_DGRAM, LINE_B_PORT), POLLIN, 0}};
    trader->started_ns = clock_steady_ns();
    say_ready();
    for (;;) {
        must(poll(lines, LINES, -1), "wait for the feed");
        for (int i = 0; i < LINES; i++)
            if (lines[i].revents)
                read_line(trader, lines[i].fd);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: demo-trader STALL_PERIOD_NS");
    static struct trader trader = {
        .sending = PTHREAD_MUTEX_INITIALIZER, .session = {"TRADER", "VENUE", 0}, .next_order_id = FIRST_ORDER_ID};
    trader.stall_period_ns = positive_ns(argv[1]);
    hoptap_describe("trader", "1.0");
    ask_for_real_time();
    log_on(&trader);
    pthread_t replies, strategy;
    if (pthread_create(&replies, NULL, read_replies, &trader) || pthread_create(&strategy, NULL, follow_feed, &trader))
        errx(2, "cannot start a thread");
    return pthread_join(strategy, NULL);
}
