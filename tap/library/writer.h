/* What writer.c lends to the rest of the library. All of it concerns the calling thread, after hoptap_prepare. */
#pragma once

#include "tap/library/process.h"

const struct ring_loan *hoptap_loan_(void);
/* Counts one event as dropped. */
void hoptap_drop_(void);

/* These need a ring. */
bool hoptap_find_room_(uint32_t slot_count);
/* Room for `length` bytes in the point table, or NULL if it is full. */
uint8_t *hoptap_add_entry_(uint16_t length, uint32_t *number);
/* Of a point without fields; 0 if the table is full. */
uint32_t hoptap_point_number_(struct hoptap_point *point);
