/* The routes' handlers. Each returns 0 with its answer in the request, or -1 with a refusal. */
#pragma once

#include "web/http/request.h"

typedef int api_handler(struct request *request);

api_handler api_healthz, api_metrics, api_openapi, api_config, api_summary, api_live, api_events;
api_handler api_session, api_log_in, api_log_out;
api_handler api_series, api_heatmap, api_curve, api_hops, api_dimensions, api_groups, api_tail;
api_handler api_path_journeys, api_find_journeys, api_journey, api_messages, api_packets;
api_handler api_report, api_report_page;
api_handler api_orders, api_order, api_order_journeys, api_journey_orders, api_cost;
api_handler api_rpc, api_journey_state;
api_handler api_compare, api_calls, api_compare_calls, api_hop_calls;
api_handler api_feeds, api_channels, api_incidents, api_system, api_ledger, api_clocks;
api_handler api_alerts, api_alert_history, api_silences, api_add_silence, api_end_silence;

cJSON *openapi_describe(struct error *err);

/* Who the request's token or cookie stands for now. */
struct caller session_caller(const struct request *request);
int session_require(struct request *request, enum role role);

/* Of each rule with `by`. Firing alerts go out each second, and a storm has thousands. */
#define LISTED_VALUES 50
#define NONE_UNLISTED "{\"unsilenced\":0,\"silenced\":0}"

/* Adds `alerts`, those that are firing, and `unlisted_alerts`. */
void alerts_add_firing(struct web *web, cJSON *live);
/* Gives the worst journeys of each alert in the array their keys. */
void alerts_add_keys(cJSON *alerts);

/* Selects each stored alert as JSON. */
#define SELECT_ALERTS                                                                                            \
    "SELECT json_build_object('id', id::text, 'kind', kind, 'name', name, 'severity', severity, "                \
    "'state', CASE WHEN resolved_ns IS NULL THEN 'firing' ELSE 'resolved' END, 'subject', subject, "             \
    "'dimension', dimension, 'dimension_value', dimension_value, "                                               \
    "'metric', metric, 'path', path, 'from_step', from_step, 'to_step', to_step, 'summary', summary, "           \
    "'since_ns', since_ns::text, 'fired_ns', fired_ns::text, 'resolved_ns', resolved_ns::text, 'cause', cause, " \
    "'unit', unit, 'threshold', threshold, 'fired_value', fired_value, 'peak_value', peak_value, "               \
    "'last_value', NULL, 'coarse', coarse, 'inferred', inferred, 'silenced', silenced, "                         \
    "'worst', ARRAY(SELECT journey || "                                                                          \
    "jsonb_build_object('start_ns', journey ->> 'start_ns', 'end_ns', journey ->> 'end_ns') "                    \
    "FROM jsonb_array_elements(worst) AS journey)) FROM alerts"
