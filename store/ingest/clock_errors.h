/* A row for each second, with what every clock claimed and what causality had just proved. docs/sql.md has its form. */
#pragma once

#include "correlate/results/health.h"
#include "store/ingest/draft.h"

void clock_errors_add(struct draft *draft, const struct health *health, int64_t second);
