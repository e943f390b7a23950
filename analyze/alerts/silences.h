/* Periods in which alerts fire and are stored, but nobody is told. They follow the system's clock. Thread-safe. */
#pragma once

#include <cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum { MAX_SILENCES = 256 };

struct silences;

/* Reads `silences.json` in the folder, if it is there. With a NULL folder they last only as long as the process. */
struct silences *silences_open(const char *folder, struct error *err);
void silences_free(struct silences *silences);

/*
 * `request` is {name, subject?, starts_ns?, ends_ns or duration, comment?}, where `name` is an alert's or `*`, and
 * `duration` is like "2h". Returns the new silence, or NULL if the request is at fault. `author` may be NULL.
 * This and silences_remove wait for the disk. If that fails the change holds all the same, and `saved` is false.
 */
cJSON *silences_add(struct silences *silences, const cJSON *request, const char *author, int64_t now_ns,
                    struct error *err);
/* False if there is no such silence. */
bool silences_remove(struct silences *silences, const char *id);
/* An array of those that have not ended: {id, name, subject, starts_ns, ends_ns, author, comment, saved}. */
cJSON *silences_to_json(struct silences *silences, int64_t now_ns);
/* Never waits for the disk. */
bool silences_cover(struct silences *silences, const char *name, const char *subject, int64_t now_ns);
