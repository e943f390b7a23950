#include "collector/protocols/fix/fix_sessions.h"

enum { FIRST_SENDERS = 16, BY_LOGON = 1 };

/* Slots are given out in order, so each sender keeps its own. */
static void grow(struct fix_sessions *sessions)
{
    struct slot_table old = sessions->slots;
    slot_table_init(&sessions->slots, old.capacity ? 2 * old.capacity : FIRST_SENDERS);
    sessions->senders = must_realloc(sessions->senders, sessions->slots.capacity, sizeof *sessions->senders);
    bool reused;
    for (uint32_t i = 0; i < old.count; i++)
        slot_table_claim(&sessions->slots, old.slots[i].key, &reused);
    slot_table_free(&old);
}

/* It is left unset. */
static struct fix_sender *claim_sender(struct fix_sessions *sessions, uint64_t key, bool *evicted)
{
    if (sessions->slots.count == sessions->slots.capacity && sessions->slots.capacity < MAX_FIX_SENDERS)
        grow(sessions);
    return &sessions->senders[slot_table_claim(&sessions->slots, key, evicted)];
}

static struct fix_sender *find_sender(struct fix_sessions *sessions, uint64_t key)
{
    int slot = sessions->senders ? slot_table_find(&sessions->slots, key) : NO_SLOT;
    return slot == NO_SLOT ? NULL : &sessions->senders[slot];
}

static uint64_t key_of(uint64_t hash)
{
    return hash & ~(uint64_t)BY_LOGON;
}

/* One message, as it is noted. */
struct noting {
    struct fix_sessions *sessions;
    const struct fix_heading *heading;
    uint64_t opener;
    uint8_t flags;
};

/* Other senders may move. */
static struct fix_sender *find_or_add_sender(struct noting *noting, uint64_t key, uint64_t sub_ids)
{
    struct fix_sessions *sessions = noting->sessions;
    struct fix_sender *sender = find_sender(sessions, key);
    if (sender)
        return sender;
    bool evicted;
    sender = claim_sender(sessions, key, &evicted);
    *sender = (struct fix_sender){key, noting->heading->comp_ids, sub_ids};
    noting->flags |= evicted ? MESSAGE_EVICTED_SESSION : 0;
    return sender;
}

/* Whether a logon under a new name took up the numbers where this trader's session had left off. */
static bool took_over(const struct fix_sender *opener, const struct fix_sender *trader)
{
    return opener && trader->sub_ids && !opener->restarted && opener->numbers.run_count &&
           opener->numbers.runs[opener->numbers.run_count - 1].first >= trader->numbers.runs[0].end;
}

/* For a message that is no logon. The connection may turn out to be of the session that its sender is known from. */
static struct fix_sender *sender_in_session(struct noting *noting, struct fix_sender *sender)
{
    if (!sender->opener || key_of(sender->opener) == key_of(noting->opener)) {
        noting->opener |= sender->opener & BY_LOGON;
        return sender;
    }
    if (!sender->is_shared) {
        if (!(sender->opener & BY_LOGON))
            return sender;
        struct fix_sender *opener = find_sender(noting->sessions, key_of(noting->opener));
        if (!(noting->opener & BY_LOGON) || took_over(opener, sender)) {
            noting->opener = sender->opener;
            if (opener)
                opener->opener = sender->opener;
            return sender;
        }
        sender->is_shared = true;
    }
    uint64_t key = key_of(sender->key + key_of(noting->opener) * UINT64_C(0x9E3779B97F4A7C15));
    return find_or_add_sender(noting, key, sender->sub_ids);
}

/*
 * A logon need not name the traders whose numbers it restarts. If this one has only been seen with no logon, then any
 * restart between its CompIDs may have been its own.
 */
static void catch_up_with_restarts(const struct noting *noting, struct fix_sender *sender)
{
    bool is_own = key_of(sender->opener) == key_of(noting->opener);
    const struct fix_sender *keeper = find_sender(noting->sessions, key_of(is_own ? noting->opener : sender->comp_ids));
    if (keeper && sender->checked < (is_own ? keeper->restarted : keeper->any_restarted)) {
        fix_numbers_forget(&sender->numbers);
        if (is_own)
            sender->numbers.forgotten_end = 0;
    }
    sender->opener = noting->opener;
    sender->checked = noting->sessions->clock;
}

static bool follows_on_connection(const struct fix_sessions *sessions, const uint64_t *words, uint64_t comp_ids)
{
    uint32_t last = words[FIX_FLOW_SENDER];
    return words[FIX_FLOW_RUN_END] && last < sessions->slots.count && sessions->senders[last].comp_ids == comp_ids;
}

uint8_t fix_sessions_note(struct fix_sessions *sessions, struct codec_flow *flow, const struct fix_heading *heading)
{
    struct codec_flow alone = {0};
    uint64_t *words = (flow ? flow : &alone)->words, seq = heading->seq;
    bool follows = follows_on_connection(sessions, words, heading->comp_ids);
    uint64_t key = key_of(heading->comp_ids + heading->sub_ids);
    struct noting noting = {sessions, heading, follows ? words[FIX_FLOW_OPENER] : key};
    struct fix_sender *sender = find_or_add_sender(&noting, key, heading->sub_ids);
    bool opens = !heading->is_resend && (heading->is_logon || seq == 1);
    bool restarts = opens && (seq == 1 || seq < sender->numbers.runs[0].end);
    if (!opens)
        sender = sender_in_session(&noting, sender);
    else if (restarts || sender->is_shared || !(sender->opener & BY_LOGON))
        noting.opener = key | BY_LOGON;
    else
        noting.opener = sender->opener;

    catch_up_with_restarts(&noting, sender);
    if (sender->was_unwatched && !heading->is_resend) {
        if (seq < sender->numbers.runs[0].end)
            sender->numbers = (struct fix_numbers){0};
        sender->was_unwatched = false;
    }
    if (restarts) {
        fix_numbers_remove_from(&sender->numbers, seq);
        sender->checked = sender->restarted = ++sessions->clock;
    }
    if (heading->is_resend && fix_numbers_have(&sender->numbers, seq))
        noting.flags |= MESSAGE_RESENT;
    else if (heading->is_resend && seq < sender->numbers.forgotten_end)
        noting.flags |= MESSAGE_UNJUDGED_RESEND;

    if (!follows || words[FIX_FLOW_RUN_END] != seq)
        words[FIX_FLOW_RUN_FIRST] = seq;
    words[FIX_FLOW_RUN_END] = seq + 1;
    words[FIX_FLOW_OPENER] = noting.opener;
    words[FIX_FLOW_SENDER] = (sender->key >> 32) << 32 | (sender - sessions->senders);
    fix_numbers_add(&sender->numbers, (struct fix_run){words[FIX_FLOW_RUN_FIRST], seq + 1});
    if (restarts)
        find_or_add_sender(&noting, key_of(heading->comp_ids), 0)->any_restarted = sessions->clock;
    return noting.flags;
}

void fix_sessions_free(struct fix_sessions *sessions)
{
    slot_table_free(&sessions->slots);
    free(sessions->senders);
}

static void carry_sender(struct fix_sender *sender, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, sender->comp_ids);
    SNAPSHOT(snapshot, sender->sub_ids);
    SNAPSHOT(snapshot, sender->opener);
    SNAPSHOT(snapshot, sender->is_shared);
    SNAPSHOT(snapshot, sender->was_unwatched);
    sender->was_unwatched |= !snapshot_holds(snapshot, RESUME_NEXT_FILE);
    SNAPSHOT(snapshot, sender->checked);
    SNAPSHOT(snapshot, sender->restarted);
    SNAPSHOT(snapshot, sender->any_restarted);
    struct fix_numbers *numbers = &sender->numbers;
    SNAPSHOT(snapshot, numbers->forgotten_end);
    numbers->run_count = snapshot_count(snapshot, numbers->run_count, MAX_FIX_RUNS);
    for (size_t i = 0; i < numbers->run_count; i++) {
        SNAPSHOT(snapshot, numbers->runs[i].first);
        SNAPSHOT(snapshot, numbers->runs[i].end);
    }
}

void fix_sessions_carry(struct fix_sessions *sessions, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, sessions->clock);
    const size_t count = snapshot_count(snapshot, sessions->slots.count, MAX_FIX_SENDERS);
    for (size_t slot = 0; slot < count && !snapshot->failed; slot++) {
        const uint64_t key = snapshot_number(snapshot, snapshot->is_loading ? 0 : (int64_t)sessions->senders[slot].key);
        if (snapshot->is_loading)
            *claim_sender(sessions, key, &(bool){false}) = (struct fix_sender){key};
        carry_sender(&sessions->senders[slot], snapshot);
    }
}
