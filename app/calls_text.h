/* The reports of `profile` and `diff` as tables, drawn from their JSON. `rows` limits each table. */
#pragma once

#include "base/json.h"

void print_profile(const cJSON *report, const char *callers_of, size_t rows);
void print_call_diff(const cJSON *report, size_t rows);
void print_hop_diff(const cJSON *report);
void print_report_json(const cJSON *report);
