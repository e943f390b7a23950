/* Orders as rows of `order_parts`: how each stands now, with the messages that it has had since its last row. */
#pragma once

#include "analyze/orders/orders.h"
#include "store/ingest/draft.h"

void order_rows_add(struct draft *draft, const struct orders *orders, const struct order *order);
