#include "web/api/paging.h"

#include <string.h>

int paging_read(struct request *request, const char *const *sorts, size_t default_limit, struct paging *paging)
{
    static const char *const orders[] = {"ascending", "descending", NULL};
    const char *format = request_parameter(request, "format"), *search = request_parameter(request, "search");
    int64_t offset = 0, limit = format && strcmp(format, "csv") == 0 ? WHOLE_LIST : (int64_t)default_limit;
    int sort = 0;
    if (request_choice(request, "sort", sorts, &sort))
        return -1;
    int descending = sorts[sort + 1] != NULL;
    if (request_choice(request, "order", orders, &descending) ||
        request_integer(request, "offset", 0, 1000000000, &offset) ||
        request_integer(request, "limit", 1, 1000, &limit))
        return -1;
    *paging = (struct paging){search && search[0] ? search : NULL, sort, descending, (size_t)offset, (size_t)limit};
    return 0;
}

bool paging_matches(const struct paging *paging, const char *text)
{
    return !paging->search || (text && strcasestr(text, paging->search));
}

int paging_describe(struct request *request, const struct paging *paging, size_t total, cJSON *parent, size_t *end)
{
    bool more = paging->offset + paging->limit < total;
    *end = more ? paging->offset + paging->limit : total;
    if (more && paging->limit == WHOLE_LIST)
        return refuse(request, MHD_HTTP_UNPROCESSABLE_CONTENT,
                      "there are %zu rows, and one answer holds %d; page through them with limit and offset", total,
                      WHOLE_LIST);
    json_add_count(parent, "total", total);
    json_add_count(parent, "offset", paging->offset);
    cJSON_AddBoolToObject(parent, "more", more);
    return 0;
}
