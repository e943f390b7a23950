/* Figures as HTML: text, quantities and tables. */
#pragma once

#include "base/buffer.h"
#include "base/units.h"
#include "web/report/figures.h"

struct html {
    struct buffer *out;
    const struct zone *zone;
    bool shows_dates, shows_offsets, shows_appliances; /* where the report has more than one */
};

#define HTML(html, ...) buffer_printf((html)->out, __VA_ARGS__)

/* Every text that the program did not write itself goes through this. */
void html_text(struct html *html, const char *text);
struct short_text html_count(int64_t count);
/* To three digits. */
struct short_text html_latency(int64_t latency_ns);
/* Such as `6 h 30 min`. */
struct short_text html_span(int64_t span_ns);
/* Only none reads 0%, and only all 100%. */
struct short_text html_share(int64_t part, int64_t whole);
struct short_text html_time(const struct html *html, int64_t time_ns);

enum cell { CELL_TEXT, CELL_WORDS, CELL_APPLIANCE, CELL_TIME, CELL_COUNT, CELL_TROUBLE, CELL_LATENCY, CELL_SPAN };

struct html_column {
    const char *title; /* NULL ends the table */
    enum cell cell;    /* from CELL_COUNT on they are aligned as numbers */
    const char *key;
    void (*write)(struct html *html, const cJSON *row); /* in place of the key's figure */
};

/* Opens a table, up to its first row. */
void html_table_head(struct html *html, const struct html_column *columns);
void html_table_row(struct html *html, const struct html_column *columns, const cJSON *row);
/* Nothing if there are no rows. */
void html_table(struct html *html, const struct html_column *columns, const cJSON *rows);
/* A list with `total` and `items` under a heading, which says if it is cut. Nothing if it is empty. */
void html_list(struct html *html, const char *heading, const struct html_column *columns, const cJSON *list);
