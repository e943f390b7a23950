/* Durations, sizes and instants as people write and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returned by value, so that `format_duration(ns).text` can stand in an argument list. */
struct short_text {
    char text[48];
};

/* `20ms`, `-37s`, `1.5us`; ns, us, ms, s, m, h or d. The unit is required and the result must be whole. */
bool parse_duration(const char *text, int64_t *duration_ns);
/* `512MB`, `2GiB`; B, kB, MB, GB, TB, KiB, MiB, GiB or TiB. */
bool parse_size(const char *text, int64_t *bytes);
/* Plain decimal digits with an optional minus sign: no `010`, `1e6` or `10x`. */
bool parse_integer(const char *text, int64_t *number);
/* Digits with up to `decimals` after a point, then exactly `suffix`. The result is scaled by 10^decimals. */
bool parse_decimal(const char *text, int decimals, const char *suffix, int64_t *result);
/* `p99`, `p99.9`; above 0 and below 100. */
bool parse_percentile(const char *text, uint32_t *parts_per_million);

/* With every digit, in the largest unit that keeps it at 1 or more: `35.071us`. parse_duration reads it back. */
struct short_text format_duration(int64_t duration_ns);
/* `1.5MB`, to one decimal. */
struct short_text format_size(int64_t bytes);
/* RFC 3339 with nine decimals: `2026-05-28T20:26:40.123456789Z`. */
struct short_text format_instant(int64_t time_ns);
