#include "collector/decode/event.h"

const char *id_text(const uint64_t *id, enum word_kind kind, const uint8_t *text, char scratch[DECIMAL_BYTES],
                    size_t *length)
{
    if (kind == WORD_NUMBER) {
        *length = text_from_number(scratch, *id);
        return scratch;
    }
    if (kind == WORD_SHORT_TEXT) {
        *length = text_word_short_length(*id);
        return (const char *)id;
    }
    *length = text[(uint32_t)*id];
    return (const char *)text + (uint32_t)*id + 1;
}
