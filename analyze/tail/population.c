#include "analyze/tail/population.h"

#include <math.h>
#include <string.h>

#include "analyze/tail/select.h"
#include "base/memory.h"

/* When a trait is named. The SQL function has the same figures. */
enum { LEAST_RISK_RATIO = 2, LEAST_EVIDENCE = 16 };

static int64_t hop_ns(const int64_t *row, size_t hop)
{
    return row[hop] == TIME_NONE || row[hop + 1] == TIME_NONE ? TIME_NONE : row[hop + 1] - row[hop];
}

static int64_t hop_median(const struct tail_sample *sample, size_t hop)
{
    const size_t words = tail_row_words(sample);
    int64_t *hops_ns = must_realloc(NULL, sample->uniform.count, sizeof *hops_ns), *next = hops_ns;
    for (const int64_t *row = sample->uniform.words, *end = row + sample->uniform.count * words; row < end;
         row += words)
        if (row[hop] != TIME_NONE && row[hop + 1] != TIME_NONE)
            *next++ = row[hop + 1] - row[hop];
    size_t count = (size_t)(next - hops_ns);
    int64_t median_ns = count ? select_in_order(hops_ns, count, (count - 1) / 2) : TIME_NONE;
    free(hops_ns);
    return median_ns;
}

int64_t population_total_at_rank(const struct population *population, uint64_t rank)
{
    size_t first = 0, count = population->exact_count;
    if (rank > count && count < population->count) {
        rank = (uint64_t)ceil((double)(rank - count) / population->weight);
        first = count;
        count = population->count - first;
    }
    int64_t *totals_ns = must_realloc(NULL, count, sizeof *totals_ns);
    memcpy(totals_ns, population->totals_ns + first, count * sizeof *totals_ns);
    int64_t total_ns = select_in_order(totals_ns, count, rank < count ? count - rank : 0);
    free(totals_ns);
    return total_ns;
}

static void add_rows(struct population *population, const struct tail_rows *rows, int64_t most_ns)
{
    const size_t words = tail_row_words(population->sample), last = population->hop_count;
    const int64_t **taken = population->rows;
    int64_t *totals_ns = population->totals_ns;
    size_t count = population->count;
    for (const int64_t *row = rows->words, *end = row + rows->count * words; row < end; row += words) {
        if (row[last] - row[0] <= most_ns) {
            totals_ns[count] = row[last] - row[0];
            taken[count++] = row;
        }
    }
    population->count = count;
}

void population_gather(struct population *population, const struct tail_sample *sample)
{
    size_t room = sample->slowest.count + sample->uniform.count;
    *population = (struct population){.sample = sample,
                                      .exact_count = sample->slowest.count,
                                      .hop_count = sample->step_count - 1,
                                      .rows = must_realloc(NULL, room, sizeof(int64_t *)),
                                      .totals_ns = must_realloc(NULL, room, sizeof(int64_t))};
    add_rows(population, &sample->slowest, INT64_MAX);
    add_rows(population, &sample->uniform, sample->floor_ns);
    population->weight = (double)(sample->journeys - population->exact_count) /
                         fmax(1, (double)(population->count - population->exact_count));
    population->median_ns =
        population->count ? population_total_at_rank(population, sample->journeys / 2 + 1) : TIME_NONE;
    for (size_t hop = 0; hop < population->hop_count; hop++)
        population->hop_medians_ns[hop] = hop_median(sample, hop);
}

void population_free(struct population *population)
{
    free(population->rows);
    free(population->totals_ns);
}

void population_add_excess(const struct population *population, size_t index, struct excess *excess)
{
    double weight = population_weight(population, index);
    double unexplained_ns = (double)population->totals_ns[index] - (double)population->median_ns;
    excess->total_ns += weight * unexplained_ns;
    bool partial = false;
    for (size_t hop = 0; hop < population->hop_count; hop++) {
        int64_t latency_ns = hop_ns(population->rows[index], hop);
        if (latency_ns == TIME_NONE || population->hop_medians_ns[hop] == TIME_NONE) {
            partial = true;
            continue;
        }
        double excess_ns = (double)latency_ns - (double)population->hop_medians_ns[hop];
        excess->hops_ns[hop] += weight * excess_ns;
        unexplained_ns -= excess_ns;
    }
    excess->unattributed_ns += partial ? weight * unexplained_ns : 0;
}

static void find_members(struct tail *tail, const struct tail *wider, int64_t least_ns)
{
    const int64_t *totals_ns = tail->population->totals_ns;
    const size_t room = wider ? wider->count : tail->population->count;
    size_t *members = must_realloc(NULL, room, sizeof *members), count = 0;
    for (size_t i = 0; i < room; i++) {
        size_t index = wider ? wider->members[i] : i;
        if (totals_ns[index] >= least_ns)
            members[count++] = index;
    }
    tail->members = members;
    tail->count = count;
}

void tail_cut(struct tail *tail, const struct population *population, const struct tail *wider, int64_t least_ns)
{
    *tail = (struct tail){.population = population, .threshold_ns = INT64_MAX};
    find_members(tail, wider, least_ns);
    double sum_ns = 0;
    for (size_t i = 0; i < tail->count; i++) {
        size_t index = tail->members[i];
        population_add_excess(population, index, &tail->excess);
        tail->all.slow += population_weight(population, index);
        sum_ns += population_weight(population, index) * (double)population->totals_ns[index];
        tail->threshold_ns = min_ns(tail->threshold_ns, population->totals_ns[index]);
        tail->estimated |= index >= population->exact_count;
    }
    tail->all.rest = (double)population->sample->journeys - tail->all.slow;
    tail->mean_ns = tail->count ? llround(sum_ns / tail->all.slow) : 0;
}

void tail_free(struct tail *tail)
{
    free(tail->members);
}

static double surprise(double seen, double expected)
{
    return seen > 0 && expected > 0 ? seen * log(seen / expected) : 0;
}

/* Counts that come from a sample are trusted only as far as the sample goes. */
double tail_evidence(const struct tail *tail, struct trait_counts with)
{
    struct trait_counts all = tail->all;
    double weight = tail->population->weight, scale = tail->estimated ? weight : 1;
    with.rest = fmin(all.rest, with.rest + 3 * sqrt((weight - 1) * (with.rest + weight)));
    struct trait_counts without = {all.slow - with.slow, all.rest - with.rest};
    double having = with.slow + with.rest, lacking = without.slow + without.rest;
    if (with.slow < LEAST_SLOW_JOURNEYS * scale || with.slow * lacking < LEAST_RISK_RATIO * without.slow * having)
        return 0;
    double rate = all.slow / (all.slow + all.rest);
    double evidence = surprise(with.slow, having * rate) + surprise(with.rest, having * (1 - rate)) +
                      surprise(without.slow, lacking * rate) + surprise(without.rest, lacking * (1 - rate));
    return evidence >= LEAST_EVIDENCE * scale ? evidence / scale : 0;
}
