/* The routes' handlers. Each returns 0 with its answer in the request, or -1 with a refusal. */
#pragma once

#include "web/http/request.h"

typedef int api_handler(struct request *request);

api_handler api_healthz, api_metrics, api_openapi, api_config, api_summary, api_live, api_events;
api_handler api_session, api_log_in, api_log_out;
api_handler api_series, api_heatmap, api_curve, api_hops, api_dimensions, api_groups, api_tail;
api_handler api_path_journeys, api_find_journeys, api_journey, api_messages, api_packets;
api_handler api_rpc, api_journey_state;
api_handler api_compare, api_calls, api_compare_calls, api_hop_calls;
api_handler api_feeds, api_incidents, api_system, api_ledger, api_clocks;
api_handler api_alerts, api_alert_history, api_silences, api_add_silence, api_end_silence;

cJSON *openapi_describe(struct error *err);

/* Who the request's token or cookie stands for now. */
struct caller session_caller(const struct request *request);
int session_require(struct request *request, enum role role);

/* An array of the alerts that are firing. */
cJSON *alerts_describe_firing(struct web *web);
