/* The page's sections on objectives and on each path. */
#pragma once

#include "web/report/html.h"

void paths_page_write_objectives(struct html *html, const cJSON *report);
void paths_page_write_paths(struct html *html, const cJSON *report);
