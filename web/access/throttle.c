#include "web/access/throttle.h"

#include "base/bytes.h"
#include "base/clock.h"

void throttle_init(struct throttle *throttle, int64_t burst, int64_t interval_ns)
{
    *throttle = (struct throttle){.burst = burst, .interval_ns = interval_ns};
    crypto_shorthash_keygen(throttle->hash_key);
}

static int64_t *find_slot(struct throttle *throttle, const void *key, size_t length)
{
    unsigned char hash[crypto_shorthash_BYTES];
    crypto_shorthash(hash, key, length, throttle->hash_key);
    return &throttle->forgiven_ns[load_le64(hash) % THROTTLE_SLOTS];
}

int64_t throttle_charge(struct throttle *throttle, const void *key, size_t length, int64_t now_ns)
{
    int64_t *forgiven_ns = find_slot(throttle, key, length);
    int64_t wait_ns = *forgiven_ns - now_ns - (throttle->burst - 1) * throttle->interval_ns;
    if (wait_ns > 0)
        return wait_ns;
    *forgiven_ns = max_ns(*forgiven_ns, now_ns) + throttle->interval_ns;
    return 0;
}

void throttle_refund(struct throttle *throttle, const void *key, size_t length)
{
    *find_slot(throttle, key, length) -= throttle->interval_ns;
}
