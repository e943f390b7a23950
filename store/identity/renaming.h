#pragma once

#include "store/ingest/batch.h"

/* A whole batch, as an appliance of that name would have made it. */
struct buffer batch_renamed(const struct buffer *batch, struct batch_header header, const char *name);
