#include "analyze/calls/estimates.h"

#include <math.h>
#include <string.h>

#include "base/units.h"

static const double trimmed_batches = 0.2, most_correlation = 0.8;

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double lower_median_of(double *values, size_t count)
{
    if (!count)
        return 0;
    qsort(values, count, sizeof *values, ascending);
    return values[(count - 1) / 2];
}

double median_of(double *values, size_t count)
{
    double lower = lower_median_of(values, count);
    return count ? (lower + values[count / 2]) / 2 : 0;
}

/* The closed form of P(|T| < t) for whole degrees of freedom, with angle = atan(t / sqrt(freedom)). */
static double student_within(int freedom, double angle)
{
    double squared = cos(angle) * cos(angle), term = 1, sum = freedom > 1;
    for (int power = 2 + freedom % 2; power < freedom; power += 2) {
        term *= squared * (power - 1) / power;
        sum += term;
    }
    return freedom % 2 ? (angle + sin(angle) * cos(angle) * sum) * M_2_PI : sin(angle) * sum;
}

/* The t that Student's distribution exceeds, one way or the other, with the chance `risk`. */
static double student_t(int freedom, double risk)
{
    double low = 0, high = M_PI_2;
    for (int step = 0; step < 32; step++)
        *(student_within(freedom, (low + high) / 2) < 1 - risk ? &low : &high) = (low + high) / 2;
    return sqrt(freedom) * tan(high);
}

/* Yuen's error of a trimmed mean, widened for the correlation between neighbours. */
struct estimate estimate_from_series(double *values, size_t count, double trimmed_share)
{
    if (count < 2)
        return (struct estimate){count ? values[0] : 0};
    double *ordered = memcpy(must_calloc(count, sizeof *values), values, count * sizeof *values);
    qsort(values, count, sizeof *values, ascending);
    size_t cut = (size_t)(trimmed_share * (double)count), kept = count - 2 * cut;
    double trimmed = 0, mean = 0, squares = 0, products = 0;
    for (size_t i = 0; i < count; i++) {
        trimmed += i >= cut && i < count - cut ? values[i] / (double)kept : 0;
        ordered[i] = fmin(fmax(ordered[i], values[cut]), values[count - 1 - cut]);
        mean += ordered[i] / (double)count;
    }
    for (size_t i = 0; i < count; i++) {
        squares += (ordered[i] - mean) * (ordered[i] - mean);
        products += i ? (ordered[i] - mean) * (ordered[i - 1] - mean) : 0;
    }
    free(ordered);
    double correlation = squares > 0 ? fmin(fmax(products / squares, 0), most_correlation) : 0;
    double widening = (1 + correlation) / (1 - correlation);
    return (struct estimate){trimmed, sqrt(widening * squares / (double)(kept * (kept - 1))), (int)kept - 1};
}

struct estimate estimate_from_batches(const struct batches *batches)
{
    double means[MAX_BATCHES];
    for (uint32_t i = 0; i < batches->count; i++)
        means[i] = (double)batches->items[i].sum_ns / (double)batches->items[i].count;
    return estimate_from_series(means, batches->count, trimmed_batches);
}

static struct difference compare_sides(const struct side_estimates sides[SIDES], double risk, int fitted,
                                       double leverage)
{
    double means[SIDES] = {0}, weights[SIDES] = {0}, squares = 0, within = 0;
    int within_freedom = 0;
    for (enum side side = BEFORE; side < SIDES; side++) {
        const struct estimate *runs = sides[side].runs, *end = runs + sides[side].count;
        for (const struct estimate *run = runs; run < end; run++)
            weights[side] += weight_of_run(run->slowness);
        for (const struct estimate *run = runs; run < end; run++) {
            double share = weight_of_run(run->slowness) / weights[side];
            means[side] += share * run->value;
            within += share * share * run->error * run->error;
            within_freedom += run->freedom;
        }
        for (const struct estimate *run = runs; run < end; run++)
            squares += weight_of_run(run->slowness) * (run->value - means[side]) * (run->value - means[side]);
    }
    within_freedom = within_freedom < AMPLE_FREEDOM ? within_freedom : AMPLE_FREEDOM;
    double margin = within > 0 && within_freedom ? sqrt(within) * student_t(within_freedom, risk) : 0;
    int freedom = (int)(sides[BEFORE].count + sides[AFTER].count) - SIDES - fitted;
    if (sides[BEFORE].count > 1 && sides[AFTER].count > 1 && squares > 0) {
        double variance = squares / freedom * (1 / weights[BEFORE] + 1 / weights[AFTER] + leverage);
        margin = fmax(margin, sqrt(variance) * student_t(freedom, risk));
    }
    return (struct difference){means[BEFORE], means[AFTER], margin};
}

struct difference difference_between(const struct side_estimates sides[SIDES], double risk)
{
    return compare_sides(sides, risk, 0, 0);
}

struct difference difference_after_fit(const struct side_estimates sides[SIDES], double risk, double leverage)
{
    return compare_sides(sides, risk, 1, leverage);
}

int threshold_read(const char *text, struct threshold *threshold, struct error *err)
{
    char *end;
    int64_t duration_ns;
    double percent = strtod(text, &end);
    if (end != text && strcmp(end, "%") == 0 && percent >= 0 && isfinite(percent))
        *threshold = (struct threshold){.share = percent / 100};
    else if (parse_duration(text, &duration_ns) && duration_ns >= 0)
        *threshold = (struct threshold){.ns = (double)duration_ns};
    else
        return error_set(err, "the threshold must be a share such as 5%% or a duration such as 50ns, got '%s'", text);
    return 0;
}

const char *threshold_verdict(struct threshold threshold, double before_ns, double delta_ns)
{
    double least_ns = threshold.ns + threshold.share * fabs(before_ns);
    return delta_ns > least_ns ? "regression" : delta_ns < -least_ns ? "improvement" : "unchanged";
}
