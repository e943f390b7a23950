/* The JSON-RPC methods. */
#pragma once

#include <cJSON.h>

#include "analyze/state/histories.h"

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603, /* a damaged history */
    RPC_TOO_LARGE = -32000,
    RPC_AGED_OUT = -32001,
};

/*
 * Appends the result and returns 0; or returns an `enum rpc_code`, perhaps after appending a part. If its values come
 * after missed events, `missed` gets a JSON list of when those were.
 */
int rpc_call(struct histories *histories, const char *method, const cJSON *params, struct buffer *out,
             struct buffer *missed, struct error *err);
