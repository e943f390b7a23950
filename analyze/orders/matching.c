#include "analyze/orders/matching.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"

/* After this, an ID that comes again is another order's, even if it might be a resend. */
#define RESEND_NS (3600 * NS_PER_S)

enum key_kind { KEY_ID, KEY_VENUE_ID, KEY_SEQ, KEY_FILL, KEY_ANSWER };

/* Short texts hash alike under seeds that are close, so these are far apart. */
static inline uint64_t seed_of(uint64_t owner, unsigned kind)
{
    return owner + kind * UINT64_C(0x9E3779B97F4A7C15);
}

static inline uint64_t text_key(const struct order_message *message, enum order_text text, uint64_t seed)
{
    return XXH3_64bits_withSeed(order_message_text(message, text), message->lengths[text], seed);
}

static inline uint64_t number_key(uint64_t number, uint64_t seed)
{
    return XXH3_64bits_withSeed(&number, sizeof number, seed);
}

static inline bool has_name(const struct order *order, enum order_name name, const struct order_message *message,
                            enum order_text text)
{
    return order->lengths[name] == message->lengths[text] &&
           memcmp(order_name(order, name), order_message_text(message, text), order->lengths[name]) == 0;
}

static bool names_differ(const struct order *order, enum order_name name, const struct order_message *message,
                         enum order_text text)
{
    return order->lengths[name] && message->lengths[text] && !has_name(order, name, message, text);
}

struct finder {
    struct order_match *match;
    const struct order_keys *keys;
    const struct connection_table *connections;
};

/* A fill is known by its execution ID alone. Some venues give all other reports of an order the same one. */
static uint64_t answer_key(const struct order_message *message, const struct order *order)
{
    const uint64_t seed = order->key;
    /* With no time or number, two equal fills have equal bytes. */
    if (!message->lengths[ORDER_EXECUTION_ID] && !message->seq && message->venue_ns == TIME_NONE)
        return number_key(order->messages, seed_of(seed, KEY_ANSWER));
    if (!message->lengths[ORDER_EXECUTION_ID])
        return number_key(message->content, seed_of(seed, KEY_ANSWER));
    if (message->role == ORDER_FILL)
        return text_key(message, ORDER_EXECUTION_ID, seed_of(seed, KEY_FILL));
    return text_key(message, ORDER_EXECUTION_ID,
                    text_key(message, ORDER_ID, seed_of(seed, KEY_ANSWER + message->role)));
}

/* For an order of an earlier connection, where we missed the login of one of the two. */
static bool is_same_session(const struct finder *finder, struct order *order)
{
    const struct order_match *match = finder->match;
    const struct order_message *message = match->message;
    connection_table_look_back(finder->connections, match->connection);
    if (!match->connection->has_rivals && (match->connection->is_named || !(message->flags & ORDER_HAS_LOGINS)))
        return true;
    if (order->lengths[NAME_VENUE_ID] && message->lengths[ORDER_VENUE_ID])
        return has_name(order, NAME_VENUE_ID, message, ORDER_VENUE_ID);
    if (order_role_is_clients(message->role) || !order_keys_find(finder->keys, answer_key(message, order), order)) {
        *ARRAY_PUSH(*match->doubted) = order;
        return false;
    }
    return true;
}

/* How well an order with the right key fits. 0 if it cannot be the message's. */
static int fit_of(const struct finder *finder, struct order *order)
{
    const struct order_match *match = finder->match;
    const struct order_connection *ours = match->connection, *its = order->connection;
    const struct order_message *message = match->message;
    if (order->unseen == UNSEEN_FORGOTTEN || (message->flags & ORDER_BY_VENUE_ID && message->role < ORDER_REJECTED &&
                                              names_differ(order, NAME_VENUE_ID, message, ORDER_VENUE_ID)))
        return 0;
    if (its != ours && (!connection_precedes(its, ours) || names_differ(order, NAME_SYMBOL, message, ORDER_SYMBOL)))
        return 0;
    if (its != ours && !(its->is_named && ours->is_named) && !is_same_session(finder, order))
        return 0;
    /* An ID that was rejected as a duplicate still names the older order. */
    const bool is_meant = order->outcome != OUTCOME_REJECTED || message->role == ORDER_REJECTED;
    return 1 + 4 * is_meant + (its == ours ? 2 : its->hosts == ours->hosts);
}

/* The best of the keys that have been weighed. */
struct search {
    struct order_key *best;
    int fit;
    bool is_tied; /* with an order of a connection that was in use beside its own, so either may be meant */
};

static void weigh(struct search *search, const struct finder *finder, struct order_key *key)
{
    const struct order *order = key->order, *best = search->best ? search->best->order : NULL;
    const int fit = fit_of(finder, key->order);
    if (!fit || fit < search->fit)
        return;
    if (!best || fit > search->fit) {
        *search = (struct search){key, fit};
        return;
    }
    if (order->connection != best->connection && !connection_precedes(order->connection, best->connection) &&
        !connection_precedes(best->connection, order->connection)) {
        search->is_tied = true;
        *ARRAY_PUSH(*finder->match->doubted) = key->order;
        *ARRAY_PUSH(*finder->match->doubted) = search->best->order;
    }
    if (order == best ? key->number > search->best->number : order->first_ns > best->first_ns)
        search->best = key;
}

static inline void search_key(struct search *search, const struct finder *finder, uint64_t key)
{
    const struct order_keys *keys = finder->keys;
    struct ring_walk walk = ring_walk(&keys->ring, key);
    for (struct order_key *next; (next = ring_walk_on(&keys->ring, &walk));)
        if (next->link.key == key)
            weigh(search, finder, next);
}

static struct order_key *find_by_text(const struct finder *finder, enum order_text text)
{
    struct order_match *match = finder->match;
    struct order_connection *connection = match->connection;
    const enum key_kind kind = text == ORDER_VENUE_ID ? KEY_VENUE_ID : KEY_ID;
    struct search search = {0};
    if (!match->message->lengths[text])
        return NULL;
    search_key(&search, finder,
               text == ORDER_ID ? match->id_key : text_key(match->message, text, seed_of(connection->session, kind)));
    if (!search.best) {
        connection_table_look_back(finder->connections, connection);
        for (size_t i = 0; i < connection->earlier_count; i++)
            search_key(&search, finder, text_key(match->message, text, seed_of(connection->earlier[i], kind)));
    }
    return search.is_tied ? NULL : search.best;
}

/* A session whose numbers began again at its login cannot be rejecting what was sent before. */
static struct order_key *find_by_seq(const struct finder *finder)
{
    const struct order_match *match = finder->match;
    const struct order_connection *connection = match->connection;
    const double seq = match->message->numbers[ORDER_REJECTED_SEQ];
    struct search search = {0};
    if (!(seq > 0 && seq < 1e18))
        return NULL;
    search_key(&search, finder, number_key((uint64_t)seq, seed_of(connection->session, KEY_SEQ)));
    connection_table_look_back(finder->connections, match->connection);
    for (size_t i = 0; !search.best && i < connection->earlier_count; i++)
        search_key(&search, finder, number_key((uint64_t)seq, seed_of(connection->earlier[i], KEY_SEQ)));
    if (!search.best || search.is_tied ||
        (search.best->order->connection != connection && connection->login_seq &&
         (uint64_t)seq >= connection->login_seq))
        return NULL;
    return order_keys_find(finder->keys, search.best->stands_for, search.best->order);
}

static bool same_number(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static bool repeats_request(const struct order_match *match)
{
    const struct order_message *message = match->message;
    const struct order_key *earlier = match->request;
    return message->flags & ORDER_MAY_BE_RESENT && earlier && earlier->terms.role == message->role &&
           message->time_ns - earlier->order->last_ns < RESEND_NS &&
           same_number(earlier->terms.quantity, message->numbers[ORDER_QUANTITY]) &&
           same_number(earlier->terms.price, message->numbers[ORDER_PRICE]) &&
           !names_differ(earlier->order, NAME_SYMBOL, message, ORDER_SYMBOL) &&
           (message->role != ORDER_CANCEL || !earlier->terms.is_settled);
}

static enum match_kind find_request(const struct finder *finder)
{
    struct order_match *match = finder->match;
    const struct order_message *message = match->message;
    if (message->role == ORDER_NEW && !(message->flags & ORDER_MAY_BE_RESENT))
        return message->lengths[ORDER_ID] ? MATCH_FIRST : MATCH_NONE;
    match->request = find_by_text(finder, ORDER_ID);
    if (repeats_request(match))
        return MATCH_RESEND;
    const struct order_key *found = NULL;
    if (message->role != ORDER_NEW) {
        if (message->flags & ORDER_BY_VENUE_ID)
            found = find_by_text(finder, ORDER_VENUE_ID);
        found = found ?: message->lengths[ORDER_PREVIOUS_ID] ? find_by_text(finder, ORDER_PREVIOUS_ID) : match->request;
        if (!found && !message->lengths[ORDER_PREVIOUS_ID])
            found = find_by_text(finder, ORDER_VENUE_ID);
    }
    match->order = found ? found->order : NULL;
    return found                                                               ? MATCH_FOUND
           : message->lengths[ORDER_ID] || message->lengths[ORDER_PREVIOUS_ID] ? MATCH_FIRST
                                                                               : MATCH_NONE;
}

/* Whether an earlier connection brought it, by the venue's own time. For when its order's keys have gone. */
static bool is_replayed(const struct finder *finder)
{
    const struct order_match *match = finder->match;
    if (match->message->venue_ns == TIME_NONE)
        return false;
    connection_table_look_back(finder->connections, match->connection);
    return match->message->venue_ns <= match->connection->replayed_ns;
}

/* A mass cancel's ID is in the report of each order that it ends, and so is a key of the first of them. */
static bool is_of_another_order(const struct finder *finder, const struct order_key *named)
{
    const struct order_message *message = finder->match->message;
    if (named->terms.role != ORDER_STATUS || !message->lengths[ORDER_PREVIOUS_ID] ||
        (message->role != ORDER_CANCELLED && message->role != ORDER_PENDING))
        return false;
    const struct order_key *previous = find_by_text(finder, ORDER_PREVIOUS_ID);
    return previous ? previous->order != named->order
                    : names_differ(named->order, NAME_VENUE_ID, message, ORDER_VENUE_ID);
}

static const struct order_key *find_answered(const struct finder *finder)
{
    struct order_match *match = finder->match;
    const struct order_message *message = match->message;
    if (message->role == ORDER_SESSION_REJECT) {
        match->request = find_by_seq(finder) ?: find_by_text(finder, ORDER_ID);
        return match->request;
    }
    const struct order_key *found = message->flags & ORDER_BY_VENUE_ID ? find_by_text(finder, ORDER_VENUE_ID) : NULL;
    if (found) {
        match->request = order_keys_find(finder->keys, match->id_key, found->order);
        return found;
    }
    match->request = find_by_text(finder, ORDER_ID);
    if (match->request && is_of_another_order(finder, match->request))
        match->request = NULL;
    found = match->request ?: find_by_text(finder, ORDER_PREVIOUS_ID);
    /* Some venues give every order the same ID, so it counts only in a message that has no other. */
    return found || message->lengths[ORDER_ID] ? found : find_by_text(finder, ORDER_VENUE_ID);
}

static enum match_kind find_answer(const struct finder *finder)
{
    struct order_match *match = finder->match;
    const struct order_message *message = match->message;
    const struct order_key *found = find_answered(finder);
    if (!found) {
        if (is_replayed(finder))
            return MATCH_RESEND;
        const bool tells_of_order = message->role != ORDER_STATUS && message->role <= ORDER_REJECTED;
        return tells_of_order && (message->lengths[ORDER_ID] || message->lengths[ORDER_VENUE_ID]) ? MATCH_FIRST
                                                                                                  : MATCH_NONE;
    }
    match->order = found->order;
    match->answer_key = answer_key(message, match->order);
    const bool was_seen = order_keys_find(finder->keys, match->answer_key, match->order) ||
                          ((match->order->has_lost_keys || message->venue_ns < match->order->first_ns - RESEND_NS) &&
                           is_replayed(finder));
    if (was_seen)
        return MATCH_RESEND;
    /* The number may have been used again since, for a message that was no order's. */
    return message->role == ORDER_SESSION_REJECT && match->request->terms.is_settled ? MATCH_NONE : MATCH_FOUND;
}

enum match_kind match_find(struct order_match *match, const struct order_keys *keys,
                           const struct connection_table *connections)
{
    const struct finder finder = {match, keys, connections};
    match->id_key = text_key(match->message, ORDER_ID, seed_of(match->connection->session, KEY_ID));
    return order_role_is_clients(match->message->role) ? find_request(&finder) : find_answer(&finder);
}

/* For an ID whose request we did not see. */
static void add_known_id(struct order_keys *keys, uint64_t key, struct order *order)
{
    order_keys_add(keys, key, order)->terms = (struct order_terms){NAN, NAN, ORDER_STATUS, true};
}

static void add_request_keys(const struct order_match *match, struct order_keys *keys)
{
    const struct order_message *message = match->message;
    const struct order_key *named = match->request;
    /* Where a cancel has no ID of its own, the order's request keeps it for as long as that awaits its answer. */
    const bool is_taken = message->role == ORDER_CANCEL && named && named->order == match->order &&
                          !named->terms.is_settled &&
                          !(message->flags & ORDER_BY_VENUE_ID && message->lengths[ORDER_VENUE_ID]);
    if (!message->lengths[ORDER_ID] || is_taken)
        return;
    order_keys_add(keys, match->id_key, match->order)->terms =
        (struct order_terms){message->numbers[ORDER_QUANTITY], message->numbers[ORDER_PRICE], message->role};
    if (message->seq)
        order_keys_add(keys, number_key(message->seq, seed_of(match->connection->session, KEY_SEQ)), match->order)
            ->stands_for = match->id_key;
}

/* A correction may give its fill a new execution ID, which a later bust then names. */
static struct order_terms *find_amended_fill(const struct order_match *match, struct order_keys *keys)
{
    const struct order_message *message = match->message;
    const uint64_t seed = seed_of(match->order->key, KEY_FILL);
    struct order_key *fill = order_keys_find(keys, text_key(message, ORDER_PREVIOUS_EXECUTION_ID, seed), match->order);
    if (fill && fill->stands_for)
        fill = order_keys_find(keys, fill->stands_for, match->order);
    const uint64_t own_key = text_key(message, ORDER_EXECUTION_ID, seed);
    if (fill && message->role == ORDER_CORRECTION && message->lengths[ORDER_EXECUTION_ID] && own_key != fill->link.key)
        order_keys_add(keys, own_key, match->order)->stands_for = fill->link.key;
    return fill ? &fill->terms : NULL;
}

struct order_terms *match_add_keys(struct order_match *match, struct order_keys *keys)
{
    const struct order_message *message = match->message;
    struct order *order = match->order;
    const uint64_t session = match->connection->session;
    if (!order->messages && message->lengths[ORDER_PREVIOUS_ID])
        add_known_id(keys, text_key(message, ORDER_PREVIOUS_ID, seed_of(session, KEY_ID)), order);
    if (message->lengths[ORDER_VENUE_ID] && message->role < ORDER_REJECTED &&
        !has_name(order, NAME_VENUE_ID, message, ORDER_VENUE_ID))
        add_known_id(keys, text_key(message, ORDER_VENUE_ID, seed_of(session, KEY_VENUE_ID)), order);
    if (order_role_is_clients(message->role)) {
        add_request_keys(match, keys);
        return NULL;
    }
    if (!match->request && message->lengths[ORDER_ID])
        add_known_id(keys, match->id_key, order);
    order_keys_add(keys, match->answer_key ?: answer_key(message, match->order), order)->terms =
        (struct order_terms){message->numbers[ORDER_FILL_QUANTITY], message->numbers[ORDER_FILL_PRICE], ORDER_FILL};
    if (message->role == ORDER_BUST || message->role == ORDER_CORRECTION)
        return find_amended_fill(match, keys);
    return match->request ? &match->request->terms : NULL;
}
