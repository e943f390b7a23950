#include "collector/protocols/fix/fix_standard_groups.h"

#include "base/memory.h"

// clang-format off
#define MEMBERS(...) .members = (const uint16_t[]){__VA_ARGS__, 0}

#define TEXT 58, 354, 355
#define INSTRUMENT 22, 48, 55, 65, 106, 107, 167, 200, 201, 202, 205, 206, 207, 223, 225, 231, 348, 349, 350, 351, \
    454, 460, 461, 470, 541, 762, 864, 947
#define UNDERLYING 305, 306, 307, 308, 309, 310, 311, 312, 313, 314, 315, 316, 317, 318, 362, 363, 364, 365, 435, 436, \
    457, 462, 463, 542, 763, 810, 879, 941
#define ORDER_PARTY 1, 11, 12, 13, 37, 38, 41, 54, 70, 77, 78, 120, 121, 152, 198, 203, 229, 377, 453, 468, 469, 516, \
    526, 528, 529, 544, 581, 582, 583, 589, 590, 591, 635, 660, 775, 854, TEXT
#define BOOK_ENTRY 15, 18, 31, 37, 40, 59, 63, 64, 83, 110, 126, 198, 269, 270, 271, 272, 273, 274, 275, 276, 277, \
    278, 282, 283, 284, 286, 287, 288, 289, 290, 299, 326, 332, 333, 336, 346, 423, 432, 453, 528, 546, 625, 811, \
    1003, 1020, 1023, 1024, 1057, 1070, TEXT

const struct fix_standard_group fix_standard_groups[] = {
    {33, MEMBERS(TEXT)},                                                    /* lines of text */
    {73, .ends_message = true,                                              /* the orders of a list */
     MEMBERS(ORDER_PARTY, INSTRUMENT, 6, 14, 15, 18, 21, 23, 39, 40, 44, 47, 59, 60, 63, 64, 67, 75, 76, 81, 84, 99,
             100, 103, 109, 110, 111, 114, 117, 126, 140, 151, 160, 168, 192, 193, 204, 210, 211, 232, 376, 386, 423,
             432, 439, 440, 711, 1138)},
    {78, MEMBERS(79, 80, 81, 153, 154, 161, 366, 467, 539, 661, 736, 756)}, /* allocations */
    {124, MEMBERS(17, 29, 31, 32, 527, 669, 1003)},                         /* executions */
    {136, MEMBERS(137, 138, 139, 891)},                                     /* fees */
    {146,                                                                   /* related symbols */
     MEMBERS(INSTRUMENT, 1, 15, 38, 40, 44, 46, 54, 60, 62, 63, 64, 126, 140, 152, 192, 193, 232, 303, 336, 423, 537,
             555, 625, 711, 854)},
    {199, MEMBERS(104)},                                                    /* IOI qualifiers */
    {215, MEMBERS(216, 217)},                                               /* routing IDs */
    {232, MEMBERS(233, 234)},                                               /* stipulations */
    {267, MEMBERS(269)},                                                    /* market data entry types */
    {268, 269, true, MEMBERS(BOOK_ENTRY)},                                  /* a snapshot, of one instrument */
    {268, .ends_message = true,                                             /* an incremental refresh */
     MEMBERS(BOOK_ENTRY, INSTRUMENT, 264, 279, 280, 285, 291, 292, 387, 451, 555, 711, 1021, 1022)},
    {295, .ends_message = true,                                             /* quote entries */
     MEMBERS(INSTRUMENT, 15, 40, 60, 62, 64, 132, 133, 134, 135, 188, 189, 190, 191, 192, 193, 299, 336, 368, 555, 625,
             631, 632, 633, 634, 1167)},
    {296, .ends_message = true, MEMBERS(UNDERLYING, 295, 302, 304, 367, 893)}, /* quote sets */
    {382, MEMBERS(337, 375, 437, 438, 655)},                                /* contra brokers */
    {384, MEMBERS(372, 385)},                                               /* message types */
    {386, MEMBERS(336, 625)},                                               /* trading sessions */
    {453, MEMBERS(447, 448, 452, 802, 2376)},                               /* parties */
    {454, MEMBERS(455, 456)},                                               /* other security IDs */
    {457, MEMBERS(458, 459)},                                               /* those of an underlying */
    {518, MEMBERS(519, 520, 521)},                                          /* contract amounts */
    {539, MEMBERS(524, 525, 538, 804)},                                     /* nested parties */
    {552,                                                                   /* the sides of a cross or a trade */
     MEMBERS(ORDER_PARTY, 66, 81, 118, 119, 136, 232, 336, 381, 518, 578, 579, 586, 625, 659, 752, 821, 826, 1009,
             1057, 1427)},
    {555,                                                                   /* legs */
     MEMBERS(248, 249, 250, 251, 252, 253, 254, 257, 539, 556, 564, 565, 566, 587, 588, 596, 597, 598, 599, 600, 601,
             602, 603, 604, 607, 608, 609, 610, 611, 612, 613, 614, 615, 616, 617, 618, 619, 620, 621, 622, 623, 624,
             637, 654, 670, 675, 681, 683, 684, 685, 687, 690, 739, 740, 764, 942, 948, 955, 956, 1017, 1152, 1358,
             1418)},
    {604, MEMBERS(605, 606)},                                               /* a leg's other security IDs */
    {627, MEMBERS(628, 629, 630)},                                          /* hops */
    {670, MEMBERS(671, 672, 673, 674, 756)},                                /* a leg's allocations */
    {683, MEMBERS(688, 689)},                                               /* a leg's stipulations */
    {711, MEMBERS(UNDERLYING)},                                             /* underlyings */
    {756, MEMBERS(757, 758, 759, 806)},                                     /* parties, nested twice */
    {768, MEMBERS(769, 770, 771, 1033, 1034, 1035)},                        /* regulatory times */
    {802, MEMBERS(523, 803)},                                               /* a party's sub-IDs */
    {804, MEMBERS(545, 805)},                                               /* a nested party's */
    {806, MEMBERS(760, 807)},                                               /* those of one nested twice */
    {864, MEMBERS(865, 866, 867, 868, 1145)},                               /* an instrument's events */
    {870, MEMBERS(871, 872)},                                               /* its attributes */
    {948, MEMBERS(949, 950, 951, 952)},                                     /* parties, nested three times */
    {952, MEMBERS(953, 954)},                                               /* their sub-IDs */
    {1116, MEMBERS(1117, 1118, 1119, 1120)},                                /* root parties */
    {1120, MEMBERS(1121, 1122)},                                            /* their sub-IDs */
    {1362, MEMBERS(1363, 1364, 1365, 1443)},                                /* fills */
};
// clang-format on

const size_t fix_standard_group_count = COUNT_OF(fix_standard_groups);
_Static_assert(COUNT_OF(fix_standard_groups) <= MAX_FIX_STANDARD_GROUPS, "raise it");

const struct fix_standard_group *fix_standard_group_find(uint32_t count_tag, uint32_t first_tag)
{
    const struct fix_standard_group *group = fix_standard_groups, *end = group + COUNT_OF(fix_standard_groups);
    for (size_t step = MAX_FIX_STANDARD_GROUPS / 2; step; step /= 2)
        if (step < (size_t)(end - group) && group[step - 1].count_tag < count_tag)
            group += step;
    for (; group < end && group->count_tag == count_tag; group++)
        if (!group->first_tag || group->first_tag == first_tag)
            return group;
    return NULL;
}

bool fix_standard_group_lists(const struct fix_standard_group *group, uint32_t tag)
{
    const uint16_t *member = group->members;
    while (*member && *member != tag)
        member++;
    return *member;
}

bool fix_standard_group_holds(const struct fix_standard_group *group, uint32_t tag)
{
    for (const uint16_t *member = group->members; *member; member++) {
        const struct fix_standard_group *nested = fix_standard_group_find(*member, 0);
        if (*member == tag || (nested && fix_standard_group_holds(nested, tag)))
            return true;
    }
    return false;
}

bool fix_tag_follows_last_group(uint32_t tag)
{
    enum { APPL_QUEUE_DEPTH = 813, APPL_QUEUE_RESOLUTION = 814 };
    return tag == APPL_QUEUE_DEPTH || tag == APPL_QUEUE_RESOLUTION;
}
