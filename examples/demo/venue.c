/* The exchange's order entry: takes one FIX session and answers its orders. */
#include "examples/demo/exchange.h"
#include "examples/demo/plot.h"

int main(void)
{
    int listener = bound_socket(SOCK_STREAM, VENUE_PORT);
    must(listen(listener, 1), "listen");
    ask_for_real_time();
    say_ready();
    struct fix_reader reader = {.connection = must(accept(listener, NULL, NULL), "accept the trader")};
    send_without_delay(reader.connection);

    struct fix_session session = {"VENUE", "TRADER", 0};
    uint64_t seed = clock_utc_ns();
    for (struct fix_message request, replies[MAX_REPLIES]; fix_receive(&reader, &request);) {
        size_t count = 1;
        if (fix_get(&request, FIX_MSG_TYPE).text[0] == 'A') {
            fix_logon(&session, clock_utc_ns(), replies);
        } else {
            int64_t delay_ns = venue_delay_ns(&seed);
            if (delay_ns < 0)
                continue;
            count = exchange_answer(&session, &seed, clock_utc_ns(), &request, replies);
            work_for(delay_ns);
        }
        for (size_t i = 0; i < count; i++)
            if (!fix_send(reader.connection, &replies[i]))
                return 0;
    }
    return 0;
}
