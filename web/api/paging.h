/* The part of a long list that a request asks for. The whole list is searched and sorted before it is cut. */
#pragma once

#include "web/http/request.h"

/* The most rows that one answer holds, when no `limit` is given. */
enum { WHOLE_LIST = 100000 };

struct paging {
    const char *search; /* or NULL */
    int sort;           /* among the route's choices; by default the first */
    bool descending;
    size_t offset, limit;
};

/*
 * The parameters `search`, `sort`, `order`, `offset` and `limit`. `sorts` ends with NULL, and its last choice is the
 * rows' name, which alone ascends by default. Without `limit`, CSV has the whole list, since it cannot say it was cut.
 */
int paging_read(struct request *request, const char *const *sorts, size_t default_limit, struct paging *paging);
/* Whether the text holds `search`, in any letter case. NULL text holds nothing. */
bool paging_matches(const struct paging *paging, const char *text);
/* Adds `total`, `offset` and `more`, and gives where the page ends. Refuses a whole list that is too long. */
int paging_describe(struct request *request, const struct paging *paging, size_t total, cJSON *parent, size_t *end);

#define COMPARE_NUMBERS(a, b) (((a) > (b)) - ((a) < (b)))
