#include "correlate/feeds/pairing.h"

#include "base/clock.h"

/* A match stands once `lateness` has passed with no rival, or after this many in a row. */
enum { ENOUGH_VOTES = 64, MOST_WAITING = 1 << 16 };
/* How many numbers one line may be ahead of another, and beyond which two channels do not meet by chance. */
enum { LONGEST_LEAD = 4096, HIGH_NUMBER = 1 << 16 };
/* Looking around visits every sequence. */
enum { MOST_LOOKS = 16, MOST_VISITED = 4 * MAX_CHANNELS };

void pairing_free(struct pairing *pairing)
{
    free(pairing->watched.items);
    free(pairing->verdicts.items);
}

static void watch(struct pairing *pairing, struct channel *channel)
{
    if (!channel->is_watched)
        *ARRAY_PUSH(pairing->watched) = channel;
    channel->is_watched = true;
}

static void drop_waiting(struct channel *channel)
{
    free(channel->waiting.items);
    channel->waiting.items = NULL;
    channel->waiting.count = channel->waiting.capacity = 0;
}

static void settle(struct pairing *pairing, struct channel *channel)
{
    if (!channel->is_settled)
        channel_settle(channel);
    for (size_t i = 0; i < channel->waiting.count; i++) {
        const struct waiting_numbers *waiting = &channel->waiting.items[i];
        pairing->verdicts.count = 0;
        sequences_take(pairing->sequences, channel, waiting->session, &waiting->numbers, &pairing->verdicts);
    }
    drop_waiting(channel);
}

static int by_packet(const void *left, const void *right)
{
    const struct waiting_numbers *a = left, *b = right;
    return (a->packet > b->packet) - (a->packet < b->packet);
}

static int first_line(const struct channel *channel)
{
    return __builtin_ctz(channel->line_bits | 1U << MAX_LINES);
}

static struct channel *pair(struct pairing *pairing, struct channel *a, struct channel *b)
{
    const bool a_stays = a->is_settled != b->is_settled ? a->is_settled : first_line(a) < first_line(b);
    struct channel *to = a_stays ? a : b, *from = a_stays ? b : a;
    if (from->is_settled)
        sequences_move(pairing->sequences, from, to);
    for (size_t i = 0; i < from->waiting.count; i++)
        *ARRAY_PUSH(to->waiting) = from->waiting.items[i];
    if (to->waiting.count)
        qsort(to->waiting.items, to->waiting.count, sizeof *to->waiting.items, by_packet);
    drop_waiting(from);
    for (size_t line = 0; line < MAX_LINES; line++)
        to->votes[line] = to->votes[line].count ? to->votes[line] : from->votes[line];
    to->has_matched = to->was_assumed = false;
    channel_absorb(to, from);
    /* A further line is usually as near as these two were, and would be charged for what came before it is paired. */
    if (to->is_settled || !to->is_pairing)
        settle(pairing, to);
    watch(pairing, to);
    return to;
}

static struct channel *assume_one(struct pairing *pairing, struct channel *a, struct channel *b)
{
    struct channel *to = pair(pairing, a, b);
    (to == a ? b : a)->is_assumed = true;
    return to;
}

/* A line has shown a second destination, so its first may have been taken for one of another channel. */
static void take_back_assumptions(struct pairing *pairing, const struct feed *feed)
{
    for (size_t line = 0; line < MAX_LINES; line++) {
        struct channel *part = feed->first_destinations[line];
        struct channel *whole = part && part->feed == feed && part->is_assumed ? channel_resolve(part) : NULL;
        if (!whole)
            continue;
        channel_open_line(whole, part->own_line);
        whole->was_assumed = true;
        watch(pairing, whole);
        part->is_assumed = false;
        part->same_as_serial = 0; /* as if forgotten: its next datagram begins a channel */
    }
}

struct channel *pairing_begin(struct pairing *pairing, struct channel *channel, const struct arrival *arrival)
{
    watch(pairing, channel);
    if (channel->feed->destination_counts[arrival->line] > 1)
        take_back_assumptions(pairing, channel->feed);
    struct arrival elsewhere = *arrival;
    for (elsewhere.line = 0; elsewhere.line < channel->feed->settings->line_count; elsewhere.line++) {
        struct channel *other = channels_find(pairing->channels, &elsewhere);
        if (channel_can_pair(channel, other))
            return pair(pairing, channel, other);
    }
    return channel;
}

void pairing_hold(struct pairing *pairing, struct channel *channel, const struct waiting_numbers *numbers)
{
    *ARRAY_PUSH(channel->waiting) = *numbers;
    if (channel->waiting.count >= MOST_WAITING)
        settle(pairing, channel);
}

static struct channel *voted_for(const struct pairing_vote *vote)
{
    return vote->count && vote->with->serial == vote->serial ? channel_resolve(vote->with) : NULL;
}

void pairing_vote(struct pairing *pairing, struct channel *channel, struct channel *other, size_t line, int64_t time_ns)
{
    struct pairing_vote *vote = &channel->votes[line];
    if (voted_for(vote) != other)
        *vote = (struct pairing_vote){other, other->serial, 0, time_ns};
    watch(pairing, channel);
    if (++vote->count >= ENOUGH_VOTES && channel_can_pair(channel, other))
        pair(pairing, channel, other);
}

/* Where each line has just one destination, the config itself says that they are one channel, whatever they carry. */
static struct channel *only_other(const struct channel *channel, int64_t old_ns)
{
    const struct feed *feed = channel->feed;
    struct channel *found = NULL;
    for (size_t line = 0; line < MAX_LINES; line++) {
        struct channel *other = channel_resolve(feed->first_destinations[line]);
        if (feed->destination_counts[line] > 1)
            return NULL;
        if (channel_can_pair(channel, other) && other->began_ns < old_ns)
            found = other;
    }
    return found;
}

/* Whether it lately brought a datagram that differs from this one in nothing but its bytes. */
static bool has_brought_alike(const struct channel *other, uint64_t session, const struct numbers *numbers)
{
    for (size_t i = other->waiting.count; i && i + ENOUGH_VOTES > other->waiting.count; i--) {
        const struct waiting_numbers *seen = &other->waiting.items[i - 1];
        if (seen->session == session && seen->numbers.first == numbers->first && seen->numbers.bytes == numbers->bytes)
            return seen->numbers.fingerprint != numbers->fingerprint;
    }
    return false;
}

/* Whether the numbers are about where the sequence has come to, and its own destination on their line has not. */
static bool may_have_moved(const struct sequence *sequence, const struct channel *newcomer, uint64_t session,
                           const struct numbers *numbers)
{
    const struct run *run = &sequence->current;
    return sequence->session == session && sequence->feed == newcomer->feed && sequence->channel != newcomer &&
           sequence->channel->serial == sequence->channel_serial && sequence->channel != &sequence->feed->unnamed &&
           numbers->first >= run->lines[numbers->line].next && numbers->first >= run->lowest &&
           (numbers->first <= run->next || numbers->first - run->next <= LONGEST_LEAD);
}

static bool has_brought(struct sequence *sequence, const struct numbers *numbers)
{
    struct seen_number seen;
    run_look(&sequence->current, sequence->feed, numbers, numbers->first, &seen);
    return seen.same_datagram && seen.same_datagram->fingerprint == numbers->fingerprint;
}

/* Its messages are compared with others' for a while, as if it had no destination on that line. */
static void vacate(struct pairing *pairing, struct channel *channel, const struct numbers *numbers)
{
    channel->vacated_bits |= channel->line_bits & 1U << numbers->line;
    channel->vacated_ns = numbers->time_ns;
    channel_open_line(channel, numbers->line);
    watch(pairing, channel);
}

struct channel *pairing_look_around(struct pairing *pairing, struct channel *channel, uint64_t session,
                                    const struct numbers *numbers)
{
    const int64_t lateness_ns = channel->feed->context->lateness_ns;
    struct channel *only = numbers->first > HIGH_NUMBER ? only_other(channel, INT64_MAX) : NULL;
    if (only && has_brought_alike(only, session, numbers))
        return assume_one(pairing, channel, only);
    if (numbers->first <= 1 || !numbers->bytes || channel->line_bits != 1U << numbers->line || channel->vacated_bits ||
        channel->looks == MOST_LOOKS || (channel->looks && numbers->time_ns - channel->looked_ns < lateness_ns))
        return channel;
    channel->looks++;
    channel->looked_ns = numbers->time_ns;
    struct channel *proven = NULL;
    size_t proofs = 0;
    for (size_t i = 0; i < pairing->sequences->all.count && i < MOST_VISITED; i++) {
        struct sequence *sequence = pairing->sequences->all.items[i];
        if (!may_have_moved(sequence, channel, session, numbers) ||
            (sequence->channel->line_bits | sequence->channel->vacated_bits) == channel->line_bits)
            continue;
        vacate(pairing, sequence->channel, numbers);
        /* One that never had the line has had its messages compared all along, which is surer. */
        if ((sequence->channel->vacated_bits || sequence->channel->was_assumed) && has_brought(sequence, numbers)) {
            proven = sequence->channel;
            proofs++;
        }
    }
    return proofs == 1 ? pair(pairing, channel, proven) : channel;
}

/* Returns whether it needs watching still. */
static bool sweep(struct pairing *pairing, struct channel *channel, int64_t now_ns)
{
    const int64_t lateness_ns = channel->feed->context->lateness_ns, old_ns = now_ns - 2 * lateness_ns;
    bool has_votes = false;
    for (size_t line = 0; line < MAX_LINES && channel->is_pairing; line++) {
        struct channel *other = voted_for(&channel->votes[line]);
        if (channel_can_pair(channel, other) && channel->votes[line].since_ns < now_ns - lateness_ns)
            pair(pairing, channel, other);
        else
            has_votes |= channel_can_pair(channel, other);
    }
    if (channel->vacated_bits && !channel->same_as && !has_votes && channel->vacated_ns < old_ns - lateness_ns)
        channel_restore_lines(channel);
    if (!channel->is_pairing || has_votes || channel->vacated_bits || channel->began_ns >= old_ns)
        return channel->is_pairing;
    for (struct channel *other; channel->is_pairing && (other = only_other(channel, old_ns));)
        assume_one(pairing, channel, other);
    /* Heartbeats are no evidence, and a channel whose bytes have matched another's has a partner somewhere. */
    const bool is_alone = channel->counters.messages && channel->first_message_ns < old_ns && !channel->has_matched;
    if (!channel->same_as && is_alone && now_ns != INT64_MAX)
        settle(pairing, channel);
    return channel->is_pairing && !channel->is_settled;
}

void pairing_sweep(struct pairing *pairing, int64_t now_ns)
{
    for (size_t i = 0; i < pairing->watched.count; i++) {
        struct channel *channel = pairing->watched.items[i];
        if (!sweep(pairing, channel, now_ns)) {
            channel->is_watched = false;
            pairing->watched.items[i] = NULL;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < pairing->watched.count; i++)
        if (pairing->watched.items[i])
            pairing->watched.items[kept++] = pairing->watched.items[i];
    pairing->watched.count = kept;
}

void pairing_settle_all(struct pairing *pairing)
{
    pairing_sweep(pairing, INT64_MAX);
    for (size_t i = 0; i < pairing->watched.count; i++)
        if (!pairing->watched.items[i]->same_as)
            settle(pairing, pairing->watched.items[i]);
}
