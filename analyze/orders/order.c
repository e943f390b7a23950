#include "analyze/orders/order.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

const char *order_outcome_name(enum order_outcome outcome)
{
    static const char *const names[OUTCOMES] = {"open", "filled", "cancelled", "rejected", "expired"};
    return names[outcome];
}

const char *order_unseen_name(enum order_unseen unseen)
{
    static const char *const names[] = {NULL, "possibly", "messages", "sending", "forgotten"};
    return names[unseen];
}

/* Names */

void order_free_text(struct order *order)
{
    if (order->text != order->own_text)
        free(order->text);
}

/* Leaves out the texts that have been replaced. */
static void move_text(struct order *order, size_t more)
{
    for (size_t name = 0; name < NAMES; name++)
        more += order->lengths[name];
    char *text = must_realloc(NULL, more + 1, 1);
    order->text_bytes = 0;
    for (size_t name = 0; name < NAMES; name++) {
        memcpy(text + order->text_bytes, order_name(order, name), order->lengths[name]);
        order->starts[name] = order->text_bytes;
        order->text_bytes += order->lengths[name];
    }
    order_free_text(order);
    order->text = text;
}

void order_set_name(struct order *order, enum order_name name, const char *text, size_t length)
{
    if (length > order->lengths[name]) {
        if (order->text != order->own_text || order->text_bytes + length > ORDER_OWN_TEXT_BYTES)
            move_text(order, length);
        order->starts[name] = order->text_bytes;
        order->text_bytes += length;
    }
    memcpy(order->text + order->starts[name], text, length);
    order->lengths[name] = length;
}

static inline void take_name(struct order *order, enum order_name name, const struct order_message *message,
                             enum order_text text)
{
    if (message->lengths[text])
        order_set_name(order, name, order_message_text(message, text), message->lengths[text]);
}

static inline void learn_name(struct order *order, enum order_name name, const struct order_message *message,
                              enum order_text text)
{
    if (!order->lengths[name])
        take_name(order, name, message, text);
}

/* Quantities */

/* Sums of fractions are a little off. False if either is NAN. */
static inline bool exceeds(double a, double b)
{
    return a - b > 1e-12 * fabs(a);
}

static inline double known_or(double number, double otherwise)
{
    return isnan(number) ? otherwise : number;
}

static inline double difference(double a, double b)
{
    return exceeds(a, b) ? a - b : 0;
}

double order_filled(const struct order *order)
{
    return order->reported_filled > order->seen_filled ? order->reported_filled : order->seen_filled;
}

double order_average_price(const struct order *order)
{
    return order->seen_filled > 0 && !exceeds(order->reported_filled, order->seen_filled)
               ? order->seen_value / order->seen_filled
               : NAN;
}

enum order_unseen order_unseen(const struct order *order)
{
    return order->unseen < UNSEEN_MESSAGES && exceeds(order->reported_filled, order->seen_filled) ? UNSEEN_MESSAGES
                                                                                                  : order->unseen;
}

static void miss_messages(struct order *order)
{
    order->unseen = order->unseen > UNSEEN_MESSAGES ? order->unseen : UNSEEN_MESSAGES;
}

static inline double used_up(const struct order *order)
{
    return order_filled(order) + order->withdrawn;
}

void order_init(struct order *order, const struct order_message *message)
{
    memset(order, 0, sizeof *order);
    order->first_ns = order->last_ns = message->time_ns;
    order->answered_ns = order->first_fill_ns = order->ended_ns = TIME_NONE;
    order->quantity = order->price = NAN;
    order->text = order->own_text;
    order->was_sent = message->role == ORDER_NEW;
    order->unseen = order->was_sent ? UNSEEN_NOTHING : UNSEEN_SENDING;
    take_name(order, NAME_FIRST_ID, message, ORDER_PREVIOUS_ID);
    learn_name(order, NAME_FIRST_ID, message, ORDER_ID);
    learn_name(order, NAME_FIRST_ID, message, ORDER_VENUE_ID);
}

/* A venue that sends no acknowledgement answers with a fill or a cancel. After a loss, we cannot tell that it did. */
static void note_answer(struct order *order, const struct order_message *message, bool is_explicit)
{
    if (is_explicit ? order->answered_ns == TIME_NONE || order->answered_ns == order->first_fill_ns
                    : order->answered_ns == TIME_NONE && !order->has_later_request && !order_unseen(order))
        order->answered_ns = message->time_ns;
}

static void change_terms(struct order *order, const struct order_message *message, const struct order_terms *asked)
{
    const double *numbers = message->numbers;
    order->quantity = known_or(numbers[ORDER_QUANTITY],
                               known_or(numbers[ORDER_REMAINING] + used_up(order), asked ? asked->quantity : NAN));
    order->price = known_or(numbers[ORDER_PRICE], known_or(asked ? asked->price : NAN, order->price));
    if (order->ending == OUTCOME_EXPIRED && numbers[ORDER_REMAINING] > 0)
        order->ending = OUTCOME_OPEN; /* it was only done for the day */
}

static void take_fill(struct order *order, const struct order_message *message)
{
    const double *numbers = message->numbers, remaining = numbers[ORDER_REMAINING];
    const double quantity =
        known_or(numbers[ORDER_FILL_QUANTITY], difference(order->reported_filled, order->seen_filled));
    order->seen_filled += quantity;
    order->seen_value += quantity * numbers[ORDER_FILL_PRICE];
    order->fills++;
    if (order->first_fill_ns == TIME_NONE && !exceeds(numbers[ORDER_FILLED], quantity))
        order->first_fill_ns = message->time_ns;
    if (isnan(order->quantity)) {
        order->quantity = remaining + used_up(order);
    } else if (isnan(numbers[ORDER_FILLED])) {
        order->reported_filled = fmax(order->reported_filled, order->quantity - order->withdrawn - remaining);
    } else if (numbers[ORDER_QUANTITY] != order->quantity &&
               numbers[ORDER_QUANTITY] == numbers[ORDER_FILLED] + remaining) {
        order->quantity = numbers[ORDER_QUANTITY];
        if (!order->has_later_request)
            miss_messages(order);
    } else if (remaining == 0 && !order->ending && exceeds(order->quantity, order_filled(order))) {
        order->ending = OUTCOME_CANCELLED; /* the rest was not to wait */
    }
}

static void amend_fill(struct order *order, const struct order_message *message, struct order_terms *fill)
{
    const double *numbers = message->numbers, before = order_filled(order);
    const bool is_bust = message->role == ORDER_BUST;
    double change = is_bust ? -known_or(numbers[ORDER_FILL_QUANTITY], 0) : 0;
    if (!fill) {
        miss_messages(order);
    } else if (fill->is_settled) {
        return;
    } else {
        const struct order_terms now = {is_bust ? 0 : known_or(numbers[ORDER_FILL_QUANTITY], fill->quantity),
                                        known_or(numbers[ORDER_FILL_PRICE], fill->price), ORDER_FILL, is_bust};
        change = now.quantity - fill->quantity;
        order->seen_filled = difference(order->seen_filled + now.quantity, fill->quantity);
        order->seen_value += now.quantity * now.price - fill->quantity * fill->price;
        order->fills -= is_bust;
        *fill = now;
    }
    order->reported_filled = known_or(numbers[ORDER_FILLED], fmax(order->reported_filled + change, 0));
    if (!fill && !isnan(numbers[ORDER_FILLED]) && order->seen_filled > order->reported_filled) {
        order->seen_filled = order->reported_filled;
        order->seen_value = NAN;
    }
    order->withdrawn = isnan(numbers[ORDER_REMAINING])
                           ? fmax(order->withdrawn + before - order_filled(order), 0)
                           : difference(order->quantity, order_filled(order) + numbers[ORDER_REMAINING]);
}

static enum order_role take_end(struct order *order, const struct order_message *message, enum order_role role)
{
    const double decrement = message->numbers[ORDER_DECREMENT];
    if (exceeds(order->quantity, used_up(order) + decrement)) {
        order->quantity -= decrement;
        return ORDER_REDUCED;
    }
    if (order->ending)
        return role;
    order->ending = role == ORDER_REJECTED  ? OUTCOME_REJECTED
                    : role == ORDER_EXPIRED ? OUTCOME_EXPIRED
                                            : OUTCOME_CANCELLED;
    take_name(order, NAME_REASON, message, ORDER_REASON);
    return role == ORDER_REDUCED ? ORDER_CANCELLED : role;
}

static enum order_role role_in_answer_to(enum order_role role, const struct order_terms *request)
{
    const bool is_reject = role >= ORDER_REJECTED;
    if (request && request->role == ORDER_REPLACE && !request->is_settled && (is_reject || role == ORDER_ACCEPTED))
        return is_reject ? ORDER_REPLACE_REJECTED : ORDER_REPLACED;
    if (request && request->role == ORDER_CANCEL && is_reject)
        return ORDER_CANCEL_REJECTED;
    return role == ORDER_SESSION_REJECT ? ORDER_REJECTED : role;
}

/* Not every venue restates an order that was done for the day. Sooner than this, a report may be out of turn. */
static bool goes_on_next_day(const struct order *order, const struct order_message *message)
{
    return order->outcome == OUTCOME_EXPIRED && (message->role == ORDER_ACCEPTED || message->role == ORDER_FILL) &&
           message->numbers[ORDER_REMAINING] > 0 && message->time_ns - order->ended_ns > 60 * NS_PER_S;
}

static enum order_role take_answer(struct order *order, const struct order_message *message,
                                   struct order_terms *request)
{
    const double *numbers = message->numbers;
    enum order_role role = role_in_answer_to(message->role, request);
    const bool is_refusal = role == ORDER_REPLACE_REJECTED || role == ORDER_CANCEL_REJECTED;
    if (!request && message->lengths[ORDER_ID] && !(message->flags & ORDER_BY_VENUE_ID))
        miss_messages(order);
    if (numbers[ORDER_FILLED] > order->reported_filled)
        order->reported_filled = numbers[ORDER_FILLED];
    if (!is_refusal && role != ORDER_PENDING) {
        order->quantity = known_or(order->quantity, numbers[ORDER_QUANTITY]);
        order->price = known_or(order->price, numbers[ORDER_PRICE]);
    }
    if (goes_on_next_day(order, message))
        order->ending = OUTCOME_OPEN;
    switch (role) {
    case ORDER_ACCEPTED:
        order->quantity = order->replaces ? order->quantity : known_or(numbers[ORDER_QUANTITY], order->quantity);
        note_answer(order, message, true);
        break;
    case ORDER_REPLACED:
        change_terms(order, message, request && request->role == ORDER_REPLACE ? request : NULL);
        take_name(order, NAME_LAST_ID, message, ORDER_ID);
        order->replaces++;
        break;
    case ORDER_RESTATED:
        change_terms(order, message, NULL);
        break;
    case ORDER_FILL:
        take_fill(order, message);
        note_answer(order, message, false);
        break;
    case ORDER_CANCELLED:
    case ORDER_REDUCED:
    case ORDER_EXPIRED:
    case ORDER_REJECTED:
        note_answer(order, message, role == ORDER_REJECTED);
        role = take_end(order, message, role);
        break;
    default:
        break;
    }
    if (role == ORDER_REPLACED)
        take_name(order, NAME_VENUE_ID, message, ORDER_VENUE_ID);
    else if (!is_refusal)
        learn_name(order, NAME_VENUE_ID, message, ORDER_VENUE_ID);
    if (request && role != ORDER_PENDING && role != ORDER_STATUS && (role != ORDER_FILL || request->role == ORDER_NEW))
        request->is_settled = true;
    return role;
}

static enum order_outcome outcome_of(const struct order *order)
{
    const double filled = order_filled(order);
    if (isnan(order->quantity))
        return order->ending;
    if (filled > 0 && !exceeds(order->quantity, filled))
        return OUTCOME_FILLED;
    if (order->ending || exceeds(order->quantity, used_up(order)) || order->messages == 1)
        return order->ending;
    return order->withdrawn > 0 || order->replaces ? OUTCOME_CANCELLED : OUTCOME_OPEN;
}

enum order_role order_apply(struct order *order, const struct order_message *message, struct order_terms *terms)
{
    enum order_role role = message->role;
    order->messages++;
    order->last_ns = max_ns(order->last_ns, message->time_ns);
    learn_name(order, NAME_SYMBOL, message, ORDER_SYMBOL);
    learn_name(order, NAME_SIDE, message, ORDER_SIDE);
    learn_name(order, NAME_PARENT, message, ORDER_PARENT);
    if (role == ORDER_NEW) {
        order->quantity = message->numbers[ORDER_QUANTITY];
        order->price = message->numbers[ORDER_PRICE];
    } else if (order_role_is_clients(role)) {
        order->has_later_request = true;
    } else if (role == ORDER_BUST || role == ORDER_CORRECTION) {
        amend_fill(order, message, terms);
    } else {
        role = take_answer(order, message, terms);
    }
    order->outcome = outcome_of(order);
    if (order->outcome == OUTCOME_OPEN)
        order->ended_ns = TIME_NONE;
    else if (order->ended_ns == TIME_NONE)
        order->ended_ns = message->time_ns;
    return role;
}
