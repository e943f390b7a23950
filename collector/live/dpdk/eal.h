/* DPDK's own messages, which are the only place where it says why something failed. */
#pragma once

#include "base/error.h"

/* From here on they are kept for eal_fail, not shown. */
void eal_hold_messages(void);
/* From here on they are warnings. */
void eal_show_messages(void);
/* Sets "what: cause", where `code` is an errno of either sign, and returns -1. */
int eal_fail(struct error *err, const char *what, int code);
