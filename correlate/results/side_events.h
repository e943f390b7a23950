/* The events of the engine's `side_steps`, which go straight from the agents to the sinks. */
#pragma once

#include "correlate/results/results.h"
#include "correlate/routes.h"

typedef void side_event_visitor(void *context, const struct side_event *event);

/* For one agent's side events of one round. An earlier copy's time counts if its original is among them. */
void side_events_show(struct event_list *list, const uint8_t *text, const struct routes *routes,
                      const struct origin_table *origins, side_event_visitor *show, void *context);
