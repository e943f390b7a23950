#include <math.h>
#include <stdlib.h>

#include "collector/live/nic_clock.h"
#include "tests/support/unit.h"

#define START_NS (1800000000 * NS_PER_S)
#define PERIOD_NS (250 * NS_PER_MS)

/* A NIC whose ticks wrap around soon after the start, and a system clock that tells the truth. */
struct world {
    uint64_t seed;
    int64_t now_ns;
    double elapsed_ticks, ticks_per_ns;
    struct calibration calibration;
};

static struct world make_world(uint64_t seed, double ticks_per_ns)
{
    return (struct world){.seed = seed, .now_ns = START_NS, .ticks_per_ns = ticks_per_ns};
}

static uint64_t ticks_of(const struct world *world)
{
    return (uint64_t)llround(world->elapsed_ticks) - 1000000000;
}

static void pass(struct world *world, int64_t duration_ns)
{
    world->now_ns += duration_ns;
    world->elapsed_ticks += (double)duration_ns * world->ticks_per_ns;
}

static void sample(struct world *world, int64_t width_ns)
{
    int64_t earliest_ns = world->now_ns - (int64_t)random_below(&world->seed, width_ns + 1);
    calibration_add(&world->calibration, (struct tick_sample){ticks_of(world), earliest_ns, earliest_ns + width_ns});
}

static void settle(struct world *world, int64_t width_ns)
{
    for (int i = 0; i < 40; i++) {
        pass(world, PERIOD_NS);
        sample(world, width_ns);
    }
    assert_true(world->calibration.map.is_valid);
}

static int64_t mapped_ns(const struct world *world)
{
    return tick_map_time(&world->calibration.map, ticks_of(world));
}

static void check_error_bar(const struct world *world, int64_t at_most_ns)
{
    int64_t claimed_ns = calibration_error_ns(&world->calibration, world->now_ns);
    assert_in_range(claimed_ns, llabs(mapped_ns(world) - world->now_ns), at_most_ns);
}

TEST(the_error_bar_holds_and_stays_small_while_the_rate_wanders)
{
    static const double rates[] = {0.15625, 0.35, 1.000083, 3};
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct world world = make_world(seed, rates[seed % 4]);
        settle(&world, 800);
        for (int i = 0; i < 2000; i++) {
            world.ticks_per_ns *= 1 + ((double)random_below(&world.seed, 201) - 100) * 1e-9;
            pass(&world, PERIOD_NS);
            check_error_bar(&world, 5 * NS_PER_US);
            sample(&world, random_below(&world.seed, 50) ? 800 : 20 * NS_PER_MS);
            check_error_bar(&world, 5 * NS_PER_US);
        }
        assert_int_equal(world.calibration.steps, 0);
    }
}

TEST(a_correction_does_not_change_the_time_between_two_packets)
{
    struct world world = make_world(1, 3);
    settle(&world, 100);
    pass(&world, PERIOD_NS);
    uint64_t first_ticks = ticks_of(&world);
    int64_t first_ns = mapped_ns(&world);
    pass(&world, 500);
    world.now_ns -= 34 * NS_PER_US;
    sample(&world, 100);
    pass(&world, 500);
    assert_in_range(mapped_ns(&world) - first_ns, 999, 1001);
    assert_int_equal(tick_map_time(&world.calibration.map, first_ticks), first_ns);
    check_error_bar(&world, 40 * NS_PER_US);
    settle(&world, 100);
    settle(&world, 100);
    check_error_bar(&world, 300);
}

TEST(an_hour_without_samples_does_not_carry_a_correction_on)
{
    struct world world = make_world(2, 1);
    settle(&world, 0);
    pass(&world, PERIOD_NS);
    world.calibration.map.slewing.from_ns += 40 * NS_PER_US;
    sample(&world, 0);
    pass(&world, 3600 * NS_PER_S);
    assert_in_range(mapped_ns(&world), world.now_ns - 10, world.now_ns + 10);
}

TEST(a_clock_that_is_set_is_counted_and_learned_again)
{
    static const double jumps[] = {37e9, -37e9, -5e6};
    for (size_t i = 0; i < 3; i++) {
        struct world world = make_world(i, 1);
        settle(&world, 800);
        world.elapsed_ticks += jumps[i];
        pass(&world, PERIOD_NS);
        sample(&world, 800);
        assert_false(world.calibration.map.is_valid);
        pass(&world, PERIOD_NS);
        sample(&world, 800);
        check_error_bar(&world, NS_PER_US);
        assert_int_equal(world.calibration.steps, 1);
    }
}

static bool read_third_of_a_gigahertz(void *context __attribute__((unused)), uint64_t *ticks)
{
    *ticks = clock_utc_ns() / 3;
    return true;
}

TEST(queues_share_one_mapping_and_wild_ticks_are_coarse)
{
    struct nic_clock clock;
    struct nic_clock_view views[2] = {{.clock = &clock}, {.clock = &clock}};
    struct source_status status = {0};
    struct packet packets[2];
    nic_clock_start(&clock, read_third_of_a_gigahertz, NULL);
    nic_clock_maintain(&views[0], &status);
    int64_t now_ns = clock_utc_ns();
    for (size_t i = 0; i < 2; i++) {
        nic_clock_refresh(&views[i]);
        nic_clock_stamp(&views[i], now_ns / 3, now_ns, &packets[i]);
        assert_int_equal(packets[i].stamp, STAMP_HARDWARE);
    }
    assert_int_equal(status.stamp, STAMP_HARDWARE);
    assert_int_equal(packets[0].time_ns, packets[1].time_ns);
    assert_in_range(llabs(packets[0].time_ns - now_ns), 0, calibration_error_ns(&clock.calibration, now_ns) + 3);

    nic_clock_stamp(&views[0], 12345, now_ns, &packets[0]);
    assert_int_equal(packets[0].stamp, STAMP_POLL);
    assert_int_equal(packets[0].time_ns, now_ns);
}

TEST(a_clock_that_cannot_be_read_is_learned_from_the_promptest_arrivals)
{
    struct nic_clock clock;
    struct nic_clock_view view = {.clock = &clock};
    struct source_status status = {0};
    struct world world = make_world(3, 0.999917);
    nic_clock_start(&clock, NULL, NULL);
    nic_clock_maintain(&view, &status);
    assert_int_equal(status.stamp, STAMP_POLL);
    for (int period = 0; period < 20; period++) {
        for (int i = 0; i < 100; i++) {
            pass(&world, PERIOD_NS / 100);
            int64_t delay_ns = 1000 + (int64_t)random_below(&world.seed, 100 * NS_PER_US);
            nic_clock_note_arrival(&view, ticks_of(&world), world.now_ns + 500, world.now_ns + delay_ns);
        }
        clock.calibrated_ns = -NS_PER_S; /* due again */
        nic_clock_maintain(&view, &status);
    }
    assert_int_equal(status.stamp, STAMP_HARDWARE);
    world.calibration = clock.calibration;
    check_error_bar(&world, 10 * NS_PER_US);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_error_bar_holds_and_stays_small_while_the_rate_wanders),
        cmocka_unit_test(a_correction_does_not_change_the_time_between_two_packets),
        cmocka_unit_test(an_hour_without_samples_does_not_carry_a_correction_on),
        cmocka_unit_test(a_clock_that_is_set_is_counted_and_learned_again),
        cmocka_unit_test(queues_share_one_mapping_and_wild_ticks_are_coarse),
        cmocka_unit_test(a_clock_that_cannot_be_read_is_learned_from_the_promptest_arrivals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
