#include "correlate/clocks/wrong_clock.h"

#include "collector/decode/tap_codec.h"

/* No network or poll holds every datagram up for this long, and hardly any hop takes it. */
#define LONG_LAG_NS (250 * NS_PER_MS)
/* Nor does any relay for this long. */
#define LONGEST_DELAY_NS (10 * NS_PER_S)
/* A backlog passes through any lag, but does not stay there. */
#define STEADY_NS (250 * NS_PER_MS)
#define AGREEMENT_LASTS_NS (3 * NS_PER_S)
#define RECOVERY_NS NS_PER_S
#define LEAST_NEGATIVE_HOP_NS NS_PER_MS

static void convict(struct wrong_clock *clock, const struct clock_suspicion *signs, int64_t heard_ns)
{
    /* Journeys close long after their marks came, so these may be more signs of a spell that is over. */
    if (!clock->is_wrong && heard_ns > clock->right_since_ns) {
        clock->is_wrong = true;
        clock->spells++;
        clock->since_ns = signs->since_ns;
        clock->right_since_ns = 0;
    }
    if (clock->is_wrong && heard_ns + RECOVERY_NS >= clock->until_ns) {
        clock->offset_ns = signs->offset_ns;
        clock->wrong_lag_ns = signs->lag_ns;
    }
    clock->until_ns = max_ns(clock->until_ns, heard_ns);
}

static bool is_near(int64_t a_ns, int64_t b_ns, int64_t scale_ns)
{
    return llabs(a_ns / 2 - b_ns / 2) <= llabs(scale_ns) / 16;
}

/* One sign may be one wild timestamp, so it takes two that agree, `steady_ns` apart. */
static void suspect(struct wrong_clock *clock, struct clock_suspicion *signs, struct clock_suspicion sign,
                    int64_t steady_ns)
{
    if (!signs->is_held || !is_near(signs->offset_ns, sign.offset_ns, sign.offset_ns) ||
        !is_near(signs->lag_ns, sign.lag_ns, sign.offset_ns)) {
        *signs = sign;
        return;
    }
    if (llabs(sign.since_ns - signs->since_ns) < steady_ns)
        return;
    const int64_t heard_ns = sign.since_ns;
    sign.since_ns = min_ns(sign.since_ns, signs->since_ns);
    convict(clock, &sign, heard_ns);
}

/* A spell lasts while the lag is nearer to the wrong one than to what that would be with the clock set right. */
static void see_lag(struct wrong_clock *clock, int64_t heard_ns, int64_t lag_ns)
{
    const int64_t middle_ns = clock->wrong_lag_ns + clock->offset_ns / 2;
    if (clock->offset_ns > 0 ? lag_ns <= middle_ns : lag_ns >= middle_ns) {
        clock->until_ns = max_ns(clock->until_ns, heard_ns);
        clock->right_since_ns = 0;
    } else if (!clock->right_since_ns) {
        clock->right_since_ns = heard_ns;
    } else if (heard_ns - clock->right_since_ns >= RECOVERY_NS) {
        clock->is_wrong = false;
        clock->by_id.is_held = clock->by_sending.is_held = false;
    }
}

void wrong_clock_hear_marks(struct wrong_clock *clock, const struct tap_receipt *receipt)
{
    const int64_t heard_ns = clock->heard_ns = receipt->heard_ns;
    clock->lag_ns = receipt->lead_ns ? -receipt->lead_ns : heard_ns - receipt->last_ns;
    if (receipt->lead_ns)
        suspect(clock, &clock->by_arrival, (struct clock_suspicion){true, receipt->lead_ns, clock->lag_ns, heard_ns},
                0);
    else if (clock->by_arrival.is_held && heard_ns - clock->by_arrival.since_ns > RECOVERY_NS)
        clock->by_arrival.is_held = false;
    if (clock->is_wrong)
        see_lag(clock, heard_ns, clock->lag_ns);
}

/* A paused sender states the right time once it goes on. A slow relay does not, so IDs get time to tell of that. */
void wrong_clock_hear_sending(struct wrong_clock *clock, const struct tap_receipt *receipt, int64_t lateness_ns)
{
    const int64_t heard_ns = receipt->heard_ns, lag_ns = heard_ns - receipt->sent_ns;
    const int64_t wait_ns = NS_PER_S + (lag_ns < LONGEST_DELAY_NS ? lag_ns : 0);
    if (lag_ns <= max_ns(lateness_ns, LONG_LAG_NS) || clock->agreed_ns > heard_ns - AGREEMENT_LASTS_NS)
        clock->by_sending.is_held = false;
    else
        suspect(clock, &clock->by_sending, (struct clock_suspicion){true, -lag_ns, lag_ns, heard_ns}, wait_ns);
    /* So that the spell of a host that makes no marks just now can end. */
    if (clock->is_wrong && heard_ns - clock->heard_ns > RECOVERY_NS)
        see_lag(clock, heard_ns, lag_ns);
}

void wrong_clock_accuse(struct wrong_clock *clock, int64_t heard_ns, int64_t lag_ns, int64_t offset_ns, bool is_proof)
{
    suspect(clock, &clock->by_id, (struct clock_suspicion){true, offset_ns, lag_ns, heard_ns},
            is_proof ? 1 : STEADY_NS);
}

void wrong_clock_excuse(struct wrong_clock *clock, int64_t heard_ns)
{
    clock->agreed_ns = max_ns(clock->agreed_ns, heard_ns);
    clock->by_id.is_held = false;
}

void wrong_clock_see_hop(struct wrong_clock *clock, int64_t least_ns, int64_t time_ns)
{
    if (llabs(least_ns) < LONG_LAG_NS)
        clock->agreed_ns = max_ns(clock->agreed_ns, time_ns);
}

void wrong_clock_see_negative_hop(struct wrong_clock *from, struct wrong_clock *to, int64_t least_ns)
{
    if (least_ns > -LEAST_NEGATIVE_HOP_NS || to->lag_ns / 2 - from->lag_ns / 2 < -least_ns / 4)
        return;
    if (from->lag_ns < least_ns / 2)
        wrong_clock_accuse(from, from->heard_ns, from->lag_ns, -least_ns, true);
    else if (to->lag_ns > -least_ns / 2)
        wrong_clock_accuse(to, to->heard_ns, to->lag_ns, least_ns, true);
}

bool wrong_clock_since(const struct wrong_clock *clock, int64_t heard_ns)
{
    return clock->is_wrong || (clock->spells && heard_ns <= clock->until_ns);
}

bool wrong_clock_timed(const struct wrong_clock *clock, int64_t mark_ns, int64_t least_ns)
{
    const int64_t true_ns = mark_ns - clock->offset_ns;
    return llabs(clock->offset_ns) > least_ns && true_ns >= clock->since_ns - LONG_LAG_NS &&
           true_ns <= clock->until_ns + AHEAD_TOLERANCE_NS;
}

void wrong_clock_restart(struct wrong_clock *clock)
{
    *clock = (struct wrong_clock){.spells = clock->spells, .offset_ns = clock->offset_ns};
}

void wrong_clock_carry(struct wrong_clock *clock, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, clock->is_wrong);
    SNAPSHOT(snapshot, clock->spells);
    int64_t *const times[] = {&clock->offset_ns,      &clock->wrong_lag_ns, &clock->since_ns, &clock->until_ns,
                              &clock->right_since_ns, &clock->agreed_ns,    &clock->heard_ns, &clock->lag_ns};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        snapshot_time(snapshot, times[i]);
    struct clock_suspicion *const all[] = {&clock->by_arrival, &clock->by_id, &clock->by_sending};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        SNAPSHOT(snapshot, all[i]->is_held);
        snapshot_time(snapshot, &all[i]->offset_ns);
        snapshot_time(snapshot, &all[i]->lag_ns);
        snapshot_time(snapshot, &all[i]->since_ns);
    }
}
