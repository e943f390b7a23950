/* One order through its replaces, and what each message does to it. */
#pragma once

#include "collector/orders/order_message.h"

enum order_outcome { OUTCOME_OPEN, OUTCOME_FILLED, OUTCOME_CANCELLED, OUTCOME_REJECTED, OUTCOME_EXPIRED, OUTCOMES };

/* What we know that we lack, the least first. */
enum order_unseen {
    UNSEEN_NOTHING,
    UNSEEN_POSSIBLY, /* packets of its stream were lost while it was open */
    UNSEEN_MESSAGES,
    UNSEEN_SENDING,
    UNSEEN_FORGOTTEN, /* it was still open when its room was needed */
};

enum order_name { NAME_FIRST_ID, NAME_LAST_ID, NAME_VENUE_ID, NAME_SYMBOL, NAME_SIDE, NAME_PARENT, NAME_REASON, NAMES };

/* A request that may yet be answered, or a fill that may yet be busted. */
struct order_terms {
    double quantity, price;
    uint8_t role;
    bool is_settled; /* answered, or busted */
};

enum { ORDER_OWN_TEXT_BYTES = 64 };

/* Quantities and prices are NAN until they are known, and times TIME_NONE. */
struct order {
    uint64_t key;                        /* the same whenever the same packets are read */
    struct order_connection *connection; /* of its latest message */
    int64_t first_ns, last_ns, answered_ns, first_fill_ns, ended_ns;
    double quantity, price;
    double seen_filled, seen_value; /* the sums of the fills that we saw, less busts */
    double reported_filled;         /* by the venue's own count */
    double withdrawn;               /* busted, and not offered again */
    uint32_t messages, fills, replaces;
    uint8_t outcome, ending; /* the second is what the venue said, if it did */
    uint8_t unseen;
    bool was_sent, has_later_request;

    uint8_t lengths[NAMES];
    uint16_t starts[NAMES], text_bytes;
    char *text; /* `own_text`, until that is too small */
    char own_text[ORDER_OWN_TEXT_BYTES];

    /* The tracker's. */
    uint32_t references, key_count, touched, saved_as;
    uint32_t first_entry, last_entry; /* in the log, from 1 */
    bool is_changed, has_lost_keys;
    struct order *next_sure, **sure_link; /* among its stream's open orders that no loss has touched */
};

/* For its first message, which is then applied. */
void order_init(struct order *order, const struct order_message *message);
void order_free_text(struct order *order);
void order_set_name(struct order *order, enum order_name name, const char *text, size_t length);

static inline const char *order_name(const struct order *order, enum order_name name)
{
    return order->text + order->starts[name];
}

/*
 * `terms` are those of the request that has the message's ID, or of the fill that it busts or corrects; or NULL.
 * Returns the role that it turns out to have: a reject, for one, may be of a replace.
 */
enum order_role order_apply(struct order *order, const struct order_message *message, struct order_terms *terms);
double order_filled(const struct order *order);
/* NAN unless we saw every fill. */
double order_average_price(const struct order *order);
enum order_unseen order_unseen(const struct order *order);
const char *order_outcome_name(enum order_outcome outcome);
/* NULL for UNSEEN_NOTHING. */
const char *order_unseen_name(enum order_unseen unseen);
