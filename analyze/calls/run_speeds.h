/* A run on a slower clock, or beside a busy neighbour, is slower in all its paths. That is no change of the code. */
#pragma once

#include "analyze/calls/path_table.h"

/* Takes costs that include the probes, and leaves them at one speed and without. Sets `telling` and the drift. */
void run_speeds_take_out(struct path_table *table);
