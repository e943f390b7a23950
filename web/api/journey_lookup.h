/* The journey that a route's key names, from the database or else from memory. */
#pragma once

#include "web/api/scope.h"

struct found_journey {
    struct scope scope;
    cJSON *together; /* all that started at its instant */
    const cJSON *journey;
};

/* False after a refusal. `found->together` is the caller's to free either way. */
bool journey_look_up(struct request *request, struct found_journey *found);
