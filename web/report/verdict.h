/* Whether a path met an objective. */
#pragma once

#include "web/history/tally.h"

/* Adds the objective, its figure and its verdict to `json`. `hop` is the objective's; `journeys` the path's outcomes.
 */
void verdict_describe(cJSON *json, const struct objective *objective, const struct tally *hop, const cJSON *journeys);
