#include <stdlib.h>

#include "tap/forwarder/calibration.h"
#include "tests/support/unit.h"

enum { TICKS_PER_NS = 3, INTERVAL_TICKS = TICKS_PER_NS * CALIBRATION_INTERVAL_NS, NOISE_NS = 20 };

/* A 3 GHz counter, and a reference that the tests bend and step. */
static struct calibration calibration;
static uint64_t ticks;
static int64_t true_ns;

static struct clock_sample pass(uint64_t more_ticks, int ppm)
{
    int64_t ns = more_ticks / TICKS_PER_NS;
    ticks += more_ticks;
    true_ns += ns + ns * ppm / 1000000;
    return (struct clock_sample){ticks, true_ns, NOISE_NS};
}

static void start(void)
{
    ticks = UINT64_C(9000000000000000);
    true_ns = INT64_C(1780000000000000000);
    struct clock_sample samples[CALIBRATION_FIRST_SAMPLES];
    for (int i = 0; i < CALIBRATION_FIRST_SAMPLES; i++)
        samples[i] = pass(INTERVAL_TICKS / 5, 0);
    calibration_start(&calibration, samples);
}

static void follow(int intervals, int ppm)
{
    while (intervals--)
        calibration_update(&calibration, pass(INTERVAL_TICKS, ppm));
}

static int64_t time_at(uint64_t at)
{
    struct segment segment = calibration_find(&calibration, at);
    assert_true(segment.from <= at && at < segment.until);
    return segment_time_ns(&segment, at);
}

static void assert_near(int64_t value, int64_t expected, int64_t margin)
{
    assert_in_range(llabs(value - expected), 0, margin);
}

TEST(a_correction_between_two_marks_leaves_their_distance)
{
    start();
    follow(10, 0);
    true_ns -= 34000;
    struct clock_sample sample = pass(INTERVAL_TICKS, 0);
    int64_t first_ns = time_at(ticks - 1501);
    calibration_update(&calibration, sample);
    assert_int_equal(time_at(ticks + 1499) - first_ns, 1000);
    assert_true(calibration_find(&calibration, ticks).error_ns >= 34000);
    follow(10, 0);
    assert_near(time_at(ticks), true_ns, 2);
    assert_in_range(calibration_find(&calibration, ticks).error_ns, NOISE_NS, NOISE_NS + 2);
}

TEST(a_rate_error_is_reported_and_then_corrected)
{
    start();
    follow(10, 0);
    follow(1, 83);
    assert_true(calibration_find(&calibration, ticks - 1).error_ns >= 4150);
    follow(8, 83);
    assert_near(time_at(ticks), true_ns, 2);
    assert_near(time_at(ticks + 3000000) - time_at(ticks), 1000083, 1);
}

TEST(a_large_step_forward_is_joined_at_once)
{
    start();
    true_ns += 37000000000;
    follow(1, 0);
    assert_int_equal(time_at(ticks), true_ns);
    assert_near(time_at(ticks + 3000000), true_ns + 1000000, 1);
}

TEST(a_step_of_any_size_is_followed_within_a_second_and_leaves_the_rate)
{
    for (int64_t step_ns = 7; llabs(step_ns) < INT64_C(400000000000000000); step_ns *= -2) {
        start();
        follow(5, 0);
        for (int again = 0; again < (llabs(step_ns) > 1000000 ? 3 : 1); again++) {
            true_ns += step_ns;
            calibration_update(&calibration, pass(INTERVAL_TICKS / 100, 0));
        }
        for (int i = 0; i < 15; i++) {
            if (llabs(step_ns) > CALIBRATION_STEP_NS + NOISE_NS)
                assert_near(time_at(ticks), true_ns, 2);
            assert_near(time_at(ticks + 30000) - time_at(ticks), 10000, 2);
            follow(1, 0);
        }
        assert_near(time_at(ticks), true_ns, 2);
    }
}

TEST(a_forwarder_that_is_held_up_does_not_overshoot)
{
    start();
    true_ns += 3000;
    follow(1, 0);
    pass(INTERVAL_TICKS * UINT64_C(200), 0);
    assert_near(time_at(ticks), true_ns, 40);
}

TEST(marks_older_than_the_history_are_carried_back_with_a_growing_error)
{
    start();
    uint64_t early_ticks = ticks - UINT64_C(3000000000);
    int64_t early_ns = true_ns - 1000000000;
    for (int round = 0; round < 2; round++) {
        assert_near(time_at(early_ticks), early_ns, 10);
        assert_true(calibration_find(&calibration, early_ticks).error_ns >= 9999);
        follow(CALIBRATION_SEGMENTS, 0);
    }
}

TEST(whatever_the_reference_does_time_falls_only_at_a_step_and_the_past_never_changes)
{
    uint64_t seed = 12;
    start();
    int64_t latest_ns = time_at(ticks);
    for (int i = 0; i < 20000; i++) {
        if (random_below(&seed, 4) == 0)
            true_ns += ((int64_t)random_below(&seed, 2001) - 1000) * (1 << random_below(&seed, 22));
        uint64_t gap = 4 + random_below(&seed, 3 * INTERVAL_TICKS);
        uint64_t between = ticks + 2 + random_below(&seed, gap - 3);
        struct clock_sample sample = pass(gap, (int)random_below(&seed, 1000) - 500);
        int64_t between_ns = time_at(between);
        const int64_t step_ns = calibration_update(&calibration, sample);
        assert_int_equal(time_at(between), between_ns);
        for (const uint64_t *at = (const uint64_t[]){between, ticks - 1, ticks, ticks + 1, 0}; *at; at++) {
            assert_true(time_at(*at) >= latest_ns + (*at == ticks ? step_ns : 0));
            latest_ns = time_at(*at);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_correction_between_two_marks_leaves_their_distance),
        cmocka_unit_test(a_rate_error_is_reported_and_then_corrected),
        cmocka_unit_test(a_large_step_forward_is_joined_at_once),
        cmocka_unit_test(a_step_of_any_size_is_followed_within_a_second_and_leaves_the_rate),
        cmocka_unit_test(a_forwarder_that_is_held_up_does_not_overshoot),
        cmocka_unit_test(marks_older_than_the_history_are_carried_back_with_a_growing_error),
        cmocka_unit_test(whatever_the_reference_does_time_falls_only_at_a_step_and_the_past_never_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
