/* Tells the user, once the input has ended, why a stream gave less than they expect and what to do about it. */
#pragma once

#include "collector/streams/decoder.h"

void decoding_warnings_print(const struct stream_list *streams, const struct decoding_totals *totals);
