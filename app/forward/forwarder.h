/* Sends chosen events to other appliances as tap marks, as soon as they are known to be no copies. */
#pragma once

#include "app/forward/settings.h"
#include "correlate/results/results.h"

struct forwarder;

/* Both must outlive it. `name` is this appliance's, which is the host of its wire events. */
struct forwarder *forwarder_open(const struct forward_list *list, const char *name, struct error *err);
/* The engine must have been given each entry's `match`, in order, as its `side_steps`. */
struct results_sink forwarder_sink(struct forwarder *forwarder);
/* Tells the others that this run has ended. Takes NULL. */
void forwarder_close(struct forwarder *forwarder);
