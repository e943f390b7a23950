/* What is known about FIX tags without a dictionary. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TAG_CHECKSUM = 10,
    TAG_MSG_SEQ_NUM = 34,
    TAG_MSG_TYPE = 35,
    TAG_POSS_DUP_FLAG = 43,
    TAG_SENDER_COMP_ID = 49,
    TAG_SENDER_SUB_ID = 50,
    TAG_SENDING_TIME = 52,
    TAG_TARGET_COMP_ID = 56,
    TAG_TARGET_SUB_ID = 57,
    TAG_SENDER_LOCATION_ID = 142,
    TAG_TARGET_LOCATION_ID = 143,
    MAX_FIX_TAG = 9999999,
    MAX_FIX_DATA_TAGS = 32,
};

/* A data field may hold any byte, so the field before it gives its length. */
struct fix_data_tag {
    uint16_t length_tag, data_tag;
};

extern const struct fix_data_tag fix_data_tags[];
extern const size_t fix_data_tag_count;

/* NULL if the tag has no name here. */
const char *fix_tag_name(uint32_t tag);
/* From a name in any letter case, or from a number. 0 if it is neither. */
uint32_t fix_tag_find(const char *name);
/* The data field whose length this tag gives, or 0. */
uint32_t fix_data_tag_after(uint32_t length_tag);
bool fix_tag_is_secret(uint32_t tag, bool in_logon);

/* With the CompIDs, these name a session, or a trader within one. */
static inline bool fix_tag_is_sub_id(uint32_t tag)
{
    return tag == TAG_SENDER_SUB_ID || tag == TAG_TARGET_SUB_ID || tag == TAG_SENDER_LOCATION_ID ||
           tag == TAG_TARGET_LOCATION_ID;
}
