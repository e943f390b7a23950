/* The exchange's market data: one ITCH feed, sent on an A and a B line. */
#include "examples/demo/demo.h"
#include "examples/demo/market.h"

int main(void)
{
    const struct sockaddr_in lines[LINES] = {loopback(LINE_A_PORT), loopback(LINE_B_PORT)};
    int sender = must(socket(AF_INET, SOCK_DGRAM, 0), "open a socket");
    struct market market;
    market_start(&market, clock_utc_ns());
    say_ready();
    for (;;) {
        struct market_datagram datagram;
        market_next(&market, clock_utc_ns(), &datagram);
        for (int turn = 0; turn < LINES; turn++) {
            int line = (datagram.first_line + turn) % LINES;
            if (!datagram.lost[line])
                sendto(sender, datagram.bytes, datagram.length, 0, (const struct sockaddr *)&lines[line],
                       sizeof *lines);
        }
        if (datagram.pause_ns)
            clock_sleep_ns(datagram.pause_ns);
    }
}
