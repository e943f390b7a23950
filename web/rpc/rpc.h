/* JSON-RPC 2.0 over histories, whatever carries it. From any thread. */
#pragma once

#include "analyze/state/histories.h"

/* Appends the response to a request or a batch. Notifications get none, so it may append nothing. */
void rpc_answer(struct histories *histories, const char *request, size_t length, struct buffer *response);
