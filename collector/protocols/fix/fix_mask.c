#include "collector/protocols/fix/fix_mask.h"

#include <string.h>

#include "collector/protocols/fix/fix_cursor.h"
#include "collector/protocols/fix/fix_tags.h"

/* The checksum moves by as much as the bytes did, so one that was wrong stays wrong. */
void fix_mask(struct codec *codec, const uint8_t *data, size_t length, bool over_tcp, uint8_t *copy)
{
    (void)codec, (void)over_tcp;
    struct fix_cursor cursor = {.at = data, .end = data + length};
    bool in_logon = false;
    uint8_t change = 0;
    for (struct fix_field field; fix_cursor_next(&cursor, &field);) {
        uint8_t *value = copy + (field.value - data);
        uint64_t checksum;
        if (field.tag == TAG_MSG_TYPE) {
            in_logon = (field.length == 1 && field.value[0] == 'A') ||
                       (field.length == 2 && memcmp(field.value, "BE", 2) == 0);
        } else if (fix_tag_is_secret(field.tag, in_logon)) {
            for (size_t i = 0; i < field.length; i++)
                change += MASK_BYTE - field.value[i];
            memset(value, MASK_BYTE, field.length);
        } else if (field.tag == TAG_CHECKSUM && change && fix_read_number(field.value, field.length, &checksum)) {
            checksum = (checksum + change) % 256;
            for (size_t i = field.length; i--; checksum /= 10)
                value[i] = '0' + checksum % 10;
            change = 0;
        }
    }
}
