#include "collector/lookups/answer_log.h"

void answer_log_add(struct indexed_ring *log, uint64_t question, const struct value *text, int64_t time_ns)
{
    if (UNLIKELY(ring_count(log) >= MAX_LOGGED_ANSWERS))
        ring_remove_oldest(log, 1);
    struct answer *answer = ring_add(log, question);
    struct buffer *texts = &ring_block_of(log, log->head - 1)->text;
    answer->time_ns = time_ns;
    answer->value = text ? text_word_of(text->text.bytes, text->text.length, texts) : TEXT_WORD_NONE;
}

static struct value text_of(const struct indexed_ring *log, uint32_t number)
{
    const struct answer *answer = ring_at(log, number);
    size_t length;
    const char *bytes = text_word_read(&answer->value, ring_block_of(log, number)->text.data, &length);
    return value_text(bytes, length);
}

bool answer_log_find(const struct indexed_ring *log, uint64_t question, uint32_t end, struct value *text)
{
    struct ring_walk walk = ring_walk(log, question);
    for (const struct answer *answer; (answer = ring_walk_on(log, &walk));) {
        if (answer->link.key == question && (int32_t)(walk.number - end) < 0) {
            *text = text_of(log, walk.number);
            return true;
        }
    }
    return false;
}

void answer_log_forget(struct indexed_ring *log, int64_t before_ns)
{
    uint32_t count = 0;
    while (count < ring_count(log) && ((const struct answer *)ring_at(log, log->tail + count))->time_ns < before_ns)
        count++;
    ring_remove_oldest(log, count);
}

void answer_log_carry(struct indexed_ring *log, struct snapshot *snapshot)
{
    const size_t count = snapshot_count(snapshot, ring_count(log), MAX_LOGGED_ANSWERS);
    for (size_t i = 0; i < count; i++) {
        char bytes[TEXT_WORD_MAX_BYTES];
        struct answer answer = {0};
        struct value text = value_text(bytes, 0);
        if (!snapshot->is_loading) {
            answer = *(const struct answer *)ring_at(log, log->tail + i);
            text = text_of(log, log->tail + i);
        }
        SNAPSHOT(snapshot, answer.link.key);
        snapshot_time(snapshot, &answer.time_ns);
        const bool is_found = snapshot_number(snapshot, text.text.bytes != NULL);
        text.text.length = snapshot_bounded(snapshot, text.text.length, sizeof bytes);
        snapshot_bytes(snapshot, (char *)text.text.bytes, text.text.length);
        if (snapshot->is_loading)
            answer_log_add(log, answer.link.key, is_found ? &text : NULL, answer.time_ns);
    }
}
