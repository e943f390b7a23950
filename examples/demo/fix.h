/* As much FIX 4.4 as a trader and a venue need to log on, order, replace and report. */
#pragma once

#include "examples/demo/market.h"

enum { FIX_MESSAGE_BYTES = 512, FIX_VALUE_BYTES = 32 };
enum { FIX_CL_ORD_ID = 11, FIX_MSG_TYPE = 35, FIX_ORDER_QTY = 38, FIX_SIDE = 54, FIX_SYMBOL = 55 };
enum { FIX_ORIG_CL_ORD_ID = 41, FIX_PRICE = 44, FIX_TEXT = 58, FIX_EXEC_TYPE = 150 };
enum { FIX_QUOTE_TIME = 5001 }; /* the demo's own: when the quote that an order takes was published */

struct fix_session {
    const char *sender, *target;
    unsigned sent;
};

struct fix_message {
    char text[FIX_MESSAGE_BYTES];
    size_t length;
};

struct fix_value {
    char text[FIX_VALUE_BYTES];
};

struct fix_report {
    char type, status;     /* ExecType and OrdStatus */
    unsigned last, filled; /* shares in this fill, and in all so far */
    const char *text;      /* or NULL */
};

struct fix_reader {
    int connection;
    size_t length;
    char bytes[16 * FIX_MESSAGE_BYTES];
};

void fix_logon(struct fix_session *session, int64_t now_ns, struct fix_message *out);
void fix_order(struct fix_session *session, int64_t now_ns, uint64_t id, const struct quote *quote,
               struct fix_message *out);
/* Asks for a price that is a cent more eager than that of the report's order. */
void fix_replace(struct fix_session *session, int64_t now_ns, const struct fix_message *report,
                 struct fix_message *out);
void fix_report(struct fix_session *session, int64_t now_ns, const struct fix_message *request,
                const struct fix_report *report, struct fix_message *out);
/* Empty if the message has no such field. */
struct fix_value fix_get(const struct fix_message *message, int tag);

/* Both return false once the connection has ended. */
bool fix_send(int connection, const struct fix_message *message);
bool fix_receive(struct fix_reader *reader, struct fix_message *message);
