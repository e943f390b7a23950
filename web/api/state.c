/* JSON-RPC for browsers. */
#include "web/api/api.h"
#include "web/rpc/rpc.h"

int api_rpc(struct request *request)
{
    struct histories *histories = request->web->content.histories;
    if (!histories)
        return refuse(request, MHD_HTTP_NOT_FOUND, "no state is kept: the config has no state.providers");
    if (request_require_json_type(request))
        return -1;
    request->content_type = "application/json";
    rpc_answer(histories, (const char *)request->body.data, request->body.length, &request->bytes);
    if (!request->bytes.length)
        request->status = MHD_HTTP_NO_CONTENT;
    return 0;
}
