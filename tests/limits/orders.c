/* The order tracker past its limits, which are made small. */
#include <math.h>
#include <stdio.h>

#include "analyze/orders/orders_state.h"
#include "base/clock.h"
#include "tests/support/unit.h"

static struct stream_list streams = {1, .items = {{"orders", .has_orders = true}}};

struct rig {
    struct orders *orders;
    int64_t time_ns;
    uint16_t port;
    int64_t venue_ns;
    uint64_t told_forgotten;
};

static void count_forgotten(void *context, const struct orders *orders __attribute__((unused)),
                            struct order *const *changed, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((struct rig *)context)->told_forgotten += order_unseen(changed[i]) == UNSEEN_FORGOTTEN;
}

static void start(struct rig *rig, struct order_limits limits)
{
    *rig = (struct rig){orders_create(&streams, limits, (struct order_listener){rig, count_forgotten}), NS_PER_S, 1,
                        TIME_NONE};
}

/* Orders are for 1,000, and fills of 1. */
static void give(struct rig *rig, enum order_role role, unsigned id)
{
    struct order_message *message = must_calloc(1, MOST_ORDER_MESSAGE_BYTES);
    *message = (struct order_message){++rig->time_ns,
                                      rig->venue_ns,
                                      .content = rig->time_ns,
                                      .client = {.address_bytes = 4, .port = rig->port},
                                      .venue = {.address_bytes = 4},
                                      .bytes = order_message_bytes(16),
                                      .role = role};
    for (size_t i = 0; i < ORDER_NUMBERS; i++)
        message->numbers[i] = i == ORDER_FILL_QUANTITY ? 1 : i == ORDER_QUANTITY ? 1000 : NAN;
    message->lengths[role == ORDER_LOGIN ? ORDER_SENDER : ORDER_ID] = snprintf(message->texts, 16, "%u", id);
    const struct buffer list = {(uint8_t *)message, message->bytes};
    orders_take(rig->orders, &(struct order_round){{&list}, 1, .settled_ns = INT64_MAX});
    free(message);
}

static struct order_counters finish(struct rig *rig)
{
    orders_flush(rig->orders);
    const struct order_counters counters = *orders_counters(rig->orders, 0);
    orders_free(rig->orders);
    return counters;
}

/* Limit: open orders */
TEST(the_oldest_open_orders_are_forgotten_and_counted)
{
    assert_int_equal(ORDER_LIMITS.open_orders, 4194304);
    struct rig rig;
    start(&rig, (struct order_limits){100, 1 << 20, 1000});
    for (unsigned id = 0; id < 150; id++)
        give(&rig, ORDER_NEW, id);
    for (unsigned id = 50; id < 150; id++)
        give(&rig, ORDER_CANCELLED, id);
    const struct order_counters counters = finish(&rig);
    assert_int_equal(counters.forgotten, 50);
    assert_int_equal(rig.told_forgotten, 50);
    assert_int_equal(counters.incomplete, 50);
    assert_int_equal(counters.cancelled, 100);
}

/* Limit: IDs and reports of open orders */
TEST(orders_with_many_reports_are_forgotten_sooner)
{
    assert_int_equal(ORDER_LIMITS.open_keys, 16777216);
    struct rig rig;
    start(&rig, (struct order_limits){100, 10 * KEYS_OF_OPEN_ORDER, 1000});
    for (unsigned id = 0; id < 12; id++)
        for (unsigned n = 0; n < 900; n++)
            give(&rig, n ? ORDER_FILL : ORDER_NEW, id);
    assert_true(ring_count(&rig.orders->keys.ring) < 11 * KEYS_OF_OPEN_ORDER + 1100);
    const struct order_counters counters = finish(&rig);
    assert_int_equal(counters.open, 12);
    assert_int_equal(counters.forgotten, 2);
}

/* Limit: IDs and reports of orders that have ended */
TEST(an_open_order_outlasts_any_number_that_end)
{
    assert_int_equal(ORDER_LIMITS.other_keys, 1048576);
    struct rig rig;
    start(&rig, (struct order_limits){100, 1 << 20, 1000});
    give(&rig, ORDER_LOGIN, 1);
    give(&rig, ORDER_NEW, 0);
    for (unsigned id = 1; id <= 20000; id++) {
        rig.venue_ns = rig.time_ns;
        give(&rig, ORDER_NEW, id);
        give(&rig, ORDER_CANCELLED, id);
    }
    assert_true(ring_count(&rig.orders->keys.ring) < 1100);
    give(&rig, ORDER_EXPIRED, 0);
    give(&rig, ORDER_BUST, 5);
    /* A replay of what has been forgotten is known by the venue's time. */
    rig.port++;
    give(&rig, ORDER_LOGIN, 1);
    give(&rig, ORDER_CANCELLED, 6);
    const struct order_counters counters = finish(&rig);
    assert_int_equal(counters.expired, 1);
    assert_int_equal(counters.cancelled, 20000);
    assert_int_equal(counters.incomplete, 1);
    assert_int_equal(counters.resends, 1);
}

/* Limit: connections that carry orders */
TEST(a_storm_of_logins_spares_a_connection_in_use)
{
    struct rig rig;
    start(&rig, ORDER_LIMITS);
    give(&rig, ORDER_LOGIN, 1);
    give(&rig, ORDER_NEW, 0);
    for (unsigned n = 0; n < MAX_ORDER_CONNECTIONS + 100; n++) {
        rig.port = n % 20000 ? 2 + n % 60000 : 1;
        give(&rig, rig.port == 1 ? ORDER_FILL : ORDER_LOGIN, rig.port == 1 ? 0 : n + 2);
    }
    assert_int_equal(ring_count(&rig.orders->connections.ring), MAX_ORDER_CONNECTIONS);
    rig.port = 1;
    give(&rig, ORDER_CANCELLED, 0);
    const struct order_counters counters = finish(&rig);
    assert_int_equal(counters.cancelled, 1);
    assert_int_equal(counters.open + counters.incomplete, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_oldest_open_orders_are_forgotten_and_counted),
        cmocka_unit_test(orders_with_many_reports_are_forgotten_sooner),
        cmocka_unit_test(an_open_order_outlasts_any_number_that_end),
        cmocka_unit_test(a_storm_of_logins_spares_a_connection_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
