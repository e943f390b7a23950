/* Proposes paths that run through tap points, from the joins between their IDs and other fields. */
#pragma once

#include "analyze/discover/joins.h"
#include "analyze/discover/stream_plan.h"
#include "base/buffer.h"

/* Writes entries of `paths`. A clock that they show to be 37 s ahead is noted in the plan. */
void tap_paths_write(const struct joins *joins, struct stream_plan *plan, struct buffer *out);
