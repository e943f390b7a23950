/* The results of `analyze` as tables on standard output. */
#pragma once

#include "correlate/results/health.h"

void print_streams(const struct health *health);
void print_path(const struct health *health, size_t index);
void print_clocks(const struct health *health);
