/* What `hopstitch doctor` found, and how to mend it. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/json.h"

enum grade {
    GRADE_OK,
    GRADE_WARNING, /* it will run, but less well than it could */
    GRADE_FAULT,   /* it will not run, or its numbers cannot be trusted */
};

struct checkup_finding {
    const char *check;
    enum grade grade;
    char *text, *remedy;
};

struct checkup {
    const char *check; /* the one under way */
    ARRAY_OF(struct checkup_finding) findings;
};

void checkup_note(struct checkup *checkup, enum grade grade, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* For the latest finding. Each that is not GRADE_OK has one. */
void checkup_advise(struct checkup *checkup, const char *format, ...) __attribute__((format(printf, 2, 3)));

size_t checkup_count(const struct checkup *checkup, enum grade grade);
void checkup_print(const struct checkup *checkup);
void checkup_add_json(const struct checkup *checkup, cJSON *report);
void checkup_free(struct checkup *checkup);
