/* One import, with a store and alerts of its own, and the line that reports it. */
#pragma once

#include "app/import/importer.h"

struct import_request {
    const struct config *config;
    const char *const *paths;
    size_t path_count;
    struct import_choices choices;
    bool as_json, is_quiet;
    bool names_its_file;       /* the first, in the report */
    struct warnings *warnings; /* may be NULL. Those that earlier imports have printed */

    /* Set by import_once. */
    const char *refused_path; /* after a failure that trying again would not mend */
};

int import_once(struct import_request *request, struct error *err);
