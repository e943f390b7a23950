/* Stands in for the reader after `configure --without-pt`. */
#include "collector/traces/calls.h"

int perf_data_read_calls(const struct trace_request *request, struct trace_facts *facts, struct error *err)
{
    (void)facts;
    return error_set(err, "%s: this hopstitch was built without Intel PT, but reads the text of `perf script`",
                     request->path);
}
