/* The reports of `profile` and `diff` as tables, drawn from their JSON. `rows` limits each table. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "base/units.h"

void print_profile(const cJSON *report, const char *callers_of, size_t rows);
void print_call_diff(const cJSON *report, size_t rows);
void print_hop_diff(const cJSON *report);
void print_report_json(const cJSON *report);

/* What those share. Where a value is null or absent, a number is NAN and a string is empty. */
const cJSON *json_member(const cJSON *object, const char *key);
double json_number(const cJSON *object, const char *key);
const char *json_string(const cJSON *object, const char *key);
/* `plus` goes before a positive time. NAN gives a dash. */
struct short_text duration_cell(double time_ns, const char *plus);
void add_duration_cell(struct buffer *rows, double time_ns);
/* Prints the rows and frees them. */
void finish_table(struct buffer *rows, size_t left_columns, size_t left_out);
void print_notes(const cJSON *report);
