/* Whether a file is missing between an earlier capture and the files that come next. */
#pragma once

#include "app/import/plan.h"

enum seam {
    SEAM_UNBROKEN,
    SEAM_BLIND, /* packets may be missing, but open journeys can still complete */
    SEAM_APART, /* nothing of the earlier capture goes on */
};

/* `snapshot` is the earlier capture's. `paths` are all the files of `reading`. */
enum seam seam_judge(const struct config *config, const struct import_plan *plan, const struct reading *reading,
                     const char *const *paths, struct snapshot *snapshot);
