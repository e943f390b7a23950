/* The connections behind store/query/query.h. */
#pragma once

#include "store/query/query.h"

struct pool;

struct pool *pool_create(const char *dsn);
/* Takes NULL. */
void pool_free(struct pool *pool);
enum query_outcome pool_query(struct pool *pool, const struct query *query, PGresult **rows, struct error *err);
