/* The one pass over every byte of a FIX message: where its delimiters are, and what its bytes add up to. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { FIX_DELIMITER = 1 };

/* Sets bit i of `delimiters`, which has (length + 63) / 64 words, for a delimiter at byte i. Returns the checksum. */
typedef uint8_t fix_scanner(const uint8_t *data, size_t length, uint64_t *delimiters);

uint8_t fix_scan_portable(const uint8_t *data, size_t length, uint64_t *delimiters);
/* The fastest that this processor can run. */
fix_scanner *fix_scanner_pick(void);
