/* A path's total over time, as SVG. */
#pragma once

#include "web/report/html.h"

/* Nothing if the path has no latencies. */
void chart_write(struct html *html, const cJSON *report, const cJSON *path);
