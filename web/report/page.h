/* A report's figures as one page that needs nothing else. */
#pragma once

#include "base/buffer.h"
#include "web/report/figures.h"

void report_write_page(struct buffer *out, const cJSON *report, const struct report_request *request);
