/* The rules and alerts, for the API and for a terminal. */
#pragma once

#include "analyze/alerts/judge.h"

cJSON *report_to_json(struct judge *const *judges, size_t count, const struct alert_register *book, size_t history,
                      struct alert_choice choice);
void report_to_text(struct judge *const *judges, size_t count, const struct alert_register *book, struct buffer *out);
