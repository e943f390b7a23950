/* Limits how often something may fail: a burst, and then one more at each interval. The caller does the locking. */
#pragma once

#include <sodium.h>
#include <stdint.h>

enum { THROTTLE_SLOTS = 4096 };

/* Keys that hash alike share an allowance, so no number of other keys can wipe one's record. */
struct throttle {
    int64_t burst, interval_ns;
    unsigned char hash_key[crypto_shorthash_KEYBYTES];
    int64_t forgiven_ns[THROTTLE_SLOTS];
};

void throttle_init(struct throttle *throttle, int64_t burst, int64_t interval_ns);
/* Counts an attempt as failed and returns 0; or returns how long to wait, and counts nothing. */
int64_t throttle_charge(struct throttle *throttle, const void *key, size_t length, int64_t now_ns);
/* For an attempt that turned out well. */
void throttle_refund(struct throttle *throttle, const void *key, size_t length);
