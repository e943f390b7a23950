/* What a health says is wrong with the input or the config, with the cause and the remedy, on standard error. */
#pragma once

#include "collector/decode/decoding_warnings.h"
#include "correlate/results/config_change.h"

/* What has been said already. Starts as `{0}`. */
struct warnings {
    warned_set general, layers, streams[MAX_STREAMS], paths[MAX_PATHS], steps[MAX_PATHS][MAX_STEPS], clocks[MAX_HOSTS];
};

/* `is_final`: what has not happened by now counts as missing. */
void warnings_print(struct warnings *warnings, const struct health *health, bool is_final);
void warnings_follow(struct warnings *warnings, const struct config_change *change);
