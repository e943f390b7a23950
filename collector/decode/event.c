#include "collector/decode/event.h"

const char *id_text(const uint64_t *id, enum word_kind kind, const uint8_t *text, char scratch[DECIMAL_BYTES],
                    size_t *length)
{
    if (kind == WORD_NUMBER) {
        *length = text_from_number(scratch, *id);
        return scratch;
    }
    if (kind == WORD_SHORT_TEXT)
        return text_word_read(id, NULL, length);
    *length = text[(uint32_t)*id];
    return (const char *)text + (uint32_t)*id + 1;
}

static uint64_t move_id(uint64_t id, const uint8_t *from, struct buffer *to)
{
    const uint8_t *stored = from + (uint32_t)id;
    return id >> 32 << 32 | text_word_store(to, stored + 1, *stored);
}

void event_move_text(struct event *event, const struct event_layout *layout, const uint8_t *from, struct buffer *to)
{
    if (event_id_kind(event) == WORD_LONG_TEXT)
        event->id = move_id(event->id, from, to);
    if (event_link_kind(event) == WORD_LONG_TEXT)
        event->more[0] = move_id(event->more[0], from, to);
    for (size_t i = layout->has_link; i < (size_t)layout->has_link + layout->value_count; i++)
        event->more[i] = text_word_move(event->more[i], from, to);
}
