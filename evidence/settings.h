/* The config's `evidence`. */
#pragma once

#include "base/settings.h"

struct evidence_settings {
    bool enabled;
    int64_t size;           /* of all its files together, in bytes */
    int64_t pinned_percent; /* of the size: half for alerts, half for outliers */
    int64_t pin_margin_ns;  /* the traffic kept on each side of a pinned outlier */
    const char *sysroot;    /* where copies of the traced binaries are; may be NULL */
};

/* `root` is the whole config. */
int evidence_settings_read(const struct node *root, struct evidence_settings *settings, struct error *err);
