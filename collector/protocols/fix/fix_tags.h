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
    MAX_FIX_TAG_DIGITS = 7,
};

/* A data field may hold any byte, so the field before it gives its length. Each pair is those two tags. */
// clang-format off
#define FIX_DATA_TAGS(X)                                                                                        \
    X(90, 91) X(93, 89) X(95, 96) X(212, 213) X(348, 349) X(350, 351) X(352, 353) X(354, 355) X(356, 357)       \
    X(358, 359) X(360, 361) X(362, 363) X(364, 365) X(445, 446) X(618, 619) X(621, 622) X(1184, 1185)           \
    X(1277, 1278) X(1280, 1281) X(1282, 1283) X(1397, 1398) X(1401, 1402) X(1403, 1404) X(1468, 1469)
// clang-format on

/* NULL if the tag has no name here. */
const char *fix_tag_name(uint32_t tag);
/* From a name in any letter case, or from a number. 0 if it is neither. */
uint32_t fix_tag_find(const char *name);
bool fix_tag_is_secret(uint32_t tag, bool in_logon);

/* The data field whose length this tag gives, or 0. */
static inline uint32_t fix_data_tag_after(uint32_t length_tag)
{
#define AFTER(length, data) [length] = (data),
    static const uint16_t after[] = {FIX_DATA_TAGS(AFTER)};
#undef AFTER
    return length_tag < sizeof after / sizeof *after ? after[length_tag] : 0;
}

/* With the CompIDs, these name a session, or a trader within one. */
static inline bool fix_tag_is_sub_id(uint32_t tag)
{
    return tag == TAG_SENDER_SUB_ID || tag == TAG_TARGET_SUB_ID || tag == TAG_SENDER_LOCATION_ID ||
           tag == TAG_TARGET_LOCATION_ID;
}
