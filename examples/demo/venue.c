/* The exchange's order entry: takes one FIX session and acknowledges its orders. */
#include "examples/demo/fix.h"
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
    for (struct fix_message request, reply; fix_receive(&reader, &request);) {
        if (fix_get(&request, FIX_MSG_TYPE).text[0] == 'A') {
            fix_logon(&session, clock_utc_ns(), &reply);
        } else {
            int64_t delay_ns = venue_delay_ns(&seed);
            if (delay_ns < 0)
                continue;
            work_for(delay_ns);
            fix_ack(&session, clock_utc_ns(), &request, &reply);
        }
        if (!fix_send(reader.connection, &reply))
            break;
    }
    return 0;
}
