/* A profile as JSON, from which the tables and the dashboard are drawn. docs/profiling.md has the shape. */
#pragma once

#include "analyze/calls/profile.h"
#include "base/json.h"

/* `root` and `callers_of` may be NULL. */
cJSON *profile_report(const struct profile *profile, const char *root, const char *callers_of);
/* The same without single invocations. */
cJSON *profile_report_tree(const struct profile *profile, const char *root);
/* Adds to a list the sentences that say how far the profile's numbers can be trusted. */
void profile_add_notes(const struct profile *profile, cJSON *notes);
void note_add(cJSON *notes, const char *format, ...) __attribute__((format(printf, 2, 3)));
