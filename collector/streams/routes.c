#include "collector/streams/routes.h"

void routes_add(struct routes *routes, struct step_matcher *matcher, size_t path, size_t step)
{
    *ARRAY_PUSH(routes->steps) = (struct route){matcher, path, step, step_matcher_shortcut(matcher)};
    routes->most_slots = 2 * routes->steps.count;
    routes->by_type.count = 0;
    for (size_t type = 0; type <= MAX_WANTED_TYPES; type++) {
        for (size_t i = 0; i < routes->steps.count; i++)
            if (step_matcher_takes_type(routes->steps.items[i].matcher, type))
                *ARRAY_PUSH(routes->by_type) = routes->steps.items[i];
        routes->first_of_type[type + 1] = routes->by_type.count;
    }
}

void routes_free(struct routes *routes)
{
    for (size_t i = 0; i < routes->steps.count; i++)
        step_matcher_free(routes->steps.items[i].matcher);
    free(routes->steps.items);
    free(routes->by_type.items);
}
