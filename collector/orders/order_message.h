/* What a message says about an order, in any protocol. It points at no packet, so it may cross to another thread. */
#pragma once

#include <stdbool.h>

#include "base/endpoint.h"

/* The client's come first. Snapshots have the numbers. */
enum order_role {
    ORDER_LOGIN,
    ORDER_NEW,
    ORDER_REPLACE,
    ORDER_CANCEL,
    ORDER_ACCEPTED,
    ORDER_REPLACED,
    ORDER_RESTATED, /* changed by the venue, or with no new ID */
    ORDER_PENDING,
    ORDER_STATUS,
    ORDER_FILL,
    ORDER_BUST,
    ORDER_CORRECTION,
    ORDER_CANCELLED,
    ORDER_REDUCED, /* cancelled in part */
    ORDER_EXPIRED,
    ORDER_REJECTED,
    ORDER_REPLACE_REJECTED,
    ORDER_CANCEL_REJECTED,
    ORDER_SESSION_REJECT, /* of any message, which may have been no order's */
    ORDER_ROLES
};

/* Ends with NULL. */
extern const char *const order_role_names[ORDER_ROLES + 1];

static inline bool order_role_is_clients(enum order_role role)
{
    return role <= ORDER_CANCEL;
}

enum order_text {
    ORDER_SENDER,
    ORDER_TARGET,
    ORDER_SUB_ID, /* in a login: the rest of the sender's name */
    ORDER_ID,
    ORDER_PREVIOUS_ID,
    ORDER_VENUE_ID,
    ORDER_EXECUTION_ID,
    ORDER_PREVIOUS_EXECUTION_ID,
    ORDER_SYMBOL,
    ORDER_SIDE,
    ORDER_PARENT,
    ORDER_REASON,
    ORDER_TYPE, /* the message's, as the rules spell it */
    ORDER_TEXTS
};

enum order_number {
    ORDER_QUANTITY, /* with what has been filled */
    ORDER_PRICE,
    ORDER_FILL_QUANTITY,
    ORDER_FILL_PRICE,
    ORDER_FILLED,
    ORDER_REMAINING,
    ORDER_DECREMENT,
    ORDER_REJECTED_SEQ,
    ORDER_NUMBERS
};

enum order_flag {
    ORDER_MAY_BE_RESENT = 1,
    ORDER_BY_VENUE_ID = 2, /* the client's IDs need not be unique, and do not name those that they replace */
    ORDER_RETRACTED = 4,   /* it takes back its twin, since a copy has an earlier time */
    ORDER_HAS_LOGINS = 8,  /* its protocol has, so a connection without one may be an old one that we joined */
};

enum { ORDER_TEXT_BYTES = 255 };

/* Followed by its texts. A list has them one after the other. */
struct order_message {
    int64_t time_ns;
    int64_t venue_ns;              /* by the venue's own clock, or TIME_NONE */
    uint64_t seq;                  /* or 0 */
    uint64_t content;              /* a hash of its bytes, if it is the venue's and has no execution ID */
    double numbers[ORDER_NUMBERS]; /* NAN where it has none */
    struct ip_endpoint client, venue;
    uint16_t bytes; /* with the texts; a multiple of 8 */
    uint16_t stream;
    uint8_t role, flags;
    uint16_t starts[ORDER_TEXTS];
    uint8_t lengths[ORDER_TEXTS]; /* 0 where it has none */
    char texts[];
};

enum { MOST_ORDER_MESSAGE_BYTES = sizeof(struct order_message) + (size_t)ORDER_TEXTS * ORDER_TEXT_BYTES + 32 };

static inline const char *order_message_text(const struct order_message *message, enum order_text text)
{
    return message->texts + message->starts[text];
}

static inline uint16_t order_message_bytes(size_t text_bytes)
{
    return (offsetof(struct order_message, texts) + text_bytes + 7) & ~(size_t)7;
}
