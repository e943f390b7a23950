#include "web/http/routes.h"

#include <string.h>

#include "base/memory.h"
#include "web/access/hosts.h"
#include "web/api/api.h"
#include "web/http/csv.h"
#include "web/ui/assets.h"

#define V1 "/api/v1/"
#define PERIOD "from to "
#define PAGE "search offset limit "
#define SORTED_PAGE PAGE "sort order "
#define BEFORE "before_from before_to "

/* Keep web/openapi.yaml in step: a test holds the one against the other. */
static const struct route {
    const char *method, *pattern;
    int (*handler)(struct request *request);
    enum role role;
    const char *parameters;
    struct csv_table table;
} routes[] = {
    {"GET", "/healthz", api_healthz, ROLE_NONE, "", {0}},
    {"GET", "/metrics", api_metrics, ROLE_VIEWER, "", {0}},
    {"GET", V1 "openapi.json", api_openapi, ROLE_VIEWER, "", {0}},
    {"GET", V1 "session", api_session, ROLE_NONE, "", {0}},
    {"POST", V1 "session", api_log_in, ROLE_NONE, "", {0}},
    {"DELETE", V1 "session", api_log_out, ROLE_NONE, "", {0}},
    {"GET", V1 "config", api_config, ROLE_VIEWER, "", {0}},
    {"GET", V1 "summary", api_summary, ROLE_VIEWER, "", {0}},
    {"GET", V1 "live", api_live, ROLE_VIEWER, "", {0}},
    {"GET", V1 "events", api_events, ROLE_VIEWER, "", {0}},
    {"GET", V1 "paths/*/series", api_series, ROLE_VIEWER, PERIOD "hop where points format ", {.rows = "points"}},
    {"GET", V1 "paths/*/heatmap", api_heatmap, ROLE_VIEWER, PERIOD "hop where points rows ", {0}},
    {"GET", V1 "paths/*/curve", api_curve, ROLE_VIEWER, PERIOD "hop where format ", {.rows = "points"}},
    {"GET", V1 "paths/*/hops", api_hops, ROLE_VIEWER, PERIOD "where format ", {.rows = "hops", .last = "total"}},
    {"GET", V1 "paths/*/dimensions", api_dimensions, ROLE_VIEWER, PERIOD PAGE "name where ", {0}},
    {"GET",
     V1 "paths/*/groups",
     api_groups,
     ROLE_VIEWER,
     PERIOD BEFORE SORTED_PAGE "by hop where format rank percentile ",
     {.rows = "groups"}},
    {"GET", V1 "paths/*/tail", api_tail, ROLE_VIEWER, PERIOD "where ", {0}},
    {"GET",
     V1 "paths/*/journeys",
     api_path_journeys,
     ROLE_VIEWER,
     PERIOD "hop where min_ns max_ns status order limit format ",
     {.rows = "journeys"}},
    {"GET", V1 "journeys", api_find_journeys, ROLE_VIEWER, "id where path from to limit format ", {.rows = "journeys"}},
    {"GET", V1 "journeys/*", api_journey, ROLE_VIEWER, "", {0}},
    {"GET", V1 "journeys/*/messages", api_messages, ROLE_VIEWER, "", {0}},
    {"GET", V1 "journeys/*/packets", api_packets, ROLE_VIEWER, "margin_ns ", {0}},
    {"GET", V1 "journeys/*/state", api_journey_state, ROLE_VIEWER, "attributes ", {0}},
    {"GET", V1 "journeys/*/orders", api_journey_orders, ROLE_VIEWER, "", {0}},
    {"GET",
     V1 "orders",
     api_orders,
     ROLE_VIEWER,
     PERIOD SORTED_PAGE "id outcome stream session symbol format ",
     {.rows = "orders"}},
    {"GET", V1 "orders/*", api_order, ROLE_VIEWER, "format ", {.rows = "messages"}},
    {"GET", V1 "orders/*/journeys", api_order_journeys, ROLE_VIEWER, "", {0}},
    {"GET", V1 "paths/*/cost", api_cost, ROLE_VIEWER, PERIOD "hop where format ", {.rows = "bands"}},
    {"POST", V1 "rpc", api_rpc, ROLE_VIEWER, "", {0}},
    {"GET", V1 "journeys/*/calls", api_hop_calls, ROLE_VIEWER, "hop ", {0}},
    {"GET", V1 "paths/*/compare", api_compare, ROLE_VIEWER, PERIOD BEFORE "where before_where threshold ", {0}},
    {"GET", V1 "calls", api_calls, ROLE_VIEWER, PERIOD "build root ", {0}},
    {"GET",
     V1 "calls/compare",
     api_compare_calls,
     ROLE_VIEWER,
     PERIOD BEFORE "build before_build root threshold ",
     {0}},
    {"GET", V1 "feeds", api_feeds, ROLE_VIEWER, "format ", {.rows = "streams"}},
    {"GET",
     V1 "channels",
     api_channels,
     ROLE_VIEWER,
     PERIOD SORTED_PAGE "stream channel format ",
     {.rows = "channels"}},
    {"GET",
     V1 "incidents",
     api_incidents,
     ROLE_VIEWER,
     PERIOD "stream channel line kind limit format ",
     {.rows = "incidents"}},
    {"GET", V1 "system", api_system, ROLE_VIEWER, "", {0}},
    {"GET", V1 "ledger", api_ledger, ROLE_VIEWER, "format ", {.rows = "accounts", .explode = "entries"}},
    {"GET", V1 "clocks", api_clocks, ROLE_VIEWER, PERIOD "points format ", {.rows = "points"}},
    {"GET", V1 "report", api_report, ROLE_VIEWER, PERIOD "day zone clock_limit rows ", {0}},
    {"GET", V1 "report.html", api_report_page, ROLE_VIEWER, PERIOD "day zone clock_limit rows ", {0}},
    {"GET", V1 "alerts", api_alerts, ROLE_VIEWER, "values id format ", {.rows = "rules", .explode = "subjects"}},
    {"GET", V1 "alerts/history", api_alert_history, ROLE_VIEWER, PERIOD "limit format ", {.rows = "firings"}},
    {"GET", V1 "silences", api_silences, ROLE_VIEWER, "format ", {.rows = "silences"}},
    {"POST", V1 "silences", api_add_silence, ROLE_OPERATOR, "", {0}},
    {"DELETE", V1 "silences/*", api_end_silence, ROLE_OPERATOR, "", {0}},
};

static bool url_matches(const char *url, const char *pattern)
{
    size_t head = strcspn(pattern, "*");
    if (strncmp(url, pattern, head) != 0)
        return false;
    size_t argument = strcspn(url + head, "/");
    return pattern[head] ? argument && strcmp(url + head + argument, pattern + head + 1) == 0 : !url[head];
}

static bool method_matches(const struct request *request, const char *method)
{
    return strcmp(strcmp(request->method, "HEAD") == 0 ? "GET" : request->method, method) == 0;
}

/* Keeps other sites' pages, open in a user's browser, from using that browser to reach this server. */
static int check_site(struct request *request, bool is_page)
{
    const struct web_settings *settings = &request->web->settings;
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);
    const char *origin = request_header(request, MHD_HTTP_HEADER_ORIGIN);
    const char *site = request_header(request, "Sec-Fetch-Site"), *mode = request_header(request, "Sec-Fetch-Mode");
    if (!host)
        return refuse(request, MHD_HTTP_BAD_REQUEST, "the request has no Host header");
    if (!host_is_ours(settings, host))
        return refuse(request, MHD_HTTP_FORBIDDEN, "this server does not go by '%.128s'; add the name to web.hosts",
                      host);
    bool foreign = site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
    bool followed_link = mode && strcmp(mode, "navigate") == 0 && method_matches(request, "GET");
    if ((origin && !origin_is_ours(settings, origin, host)) || (foreign && !followed_link && !is_page))
        return refuse(request, MHD_HTTP_FORBIDDEN, "requests from another site's page are not answered");
    return 0;
}

static const struct ui_asset *find_asset(const struct request *request)
{
    for (size_t i = 0; i < ui_asset_count; i++)
        if (strcmp(request->url, ui_assets[i].path) == 0)
            return &ui_assets[i];
    return NULL;
}

static void send_asset(struct request *request, const struct ui_asset *asset)
{
    const char *cached = request_header(request, MHD_HTTP_HEADER_IF_NONE_MATCH);
    request->content_type = asset->content_type;
    request->cache_control = "no-cache";
    reply_header(request, MHD_HTTP_HEADER_ETAG, "%s", asset->etag);
    if (cached && strstr(cached, asset->etag))
        request->status = MHD_HTTP_NOT_MODIFIED;
    buffer_append(&request->bytes, asset->bytes, asset->length);
}

static const struct route *find_route(struct request *request, bool is_page)
{
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (url_matches(request->url, route->pattern) && method_matches(request, route->method))
            return route;
    struct buffer methods = {0};
    buffer_printf(&methods, "%s", is_page ? "GET" : "");
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (url_matches(request->url, route->pattern))
            buffer_printf(&methods, "%s%s", methods.length ? ", " : "", route->method);
    if (methods.length) {
        reply_header(request, MHD_HTTP_HEADER_ALLOW, "%s", buffer_text(&methods));
        refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes only %s", buffer_text(&methods));
    } else {
        refuse(request, MHD_HTTP_NOT_FOUND, "there is no such route; " V1 "openapi.json lists them");
    }
    buffer_free(&methods);
    return NULL;
}

/* These tell of one appliance's own capture, of which a hub could show only zeros. */
static int refuse_on_hub(struct request *request, const struct route *route)
{
    static api_handler *const own[] = {api_metrics, api_summary,  api_feeds,  api_system,
                                       api_ledger,  api_messages, api_packets};
    for (size_t i = 0; i < COUNT_OF(own) && request->web->content.hub; i++)
        if (route->handler == own[i])
            return refuse(request, MHD_HTTP_NOT_FOUND, "this is a hub, which captures nothing; ask the appliance");
    return 0;
}

static void run_route(struct request *request, const struct route *route)
{
    static const char *const formats[] = {"json", "csv", NULL};
    const char *argument = request->url + strcspn(route->pattern, "*");
    request->argument = must_strdup(argument);
    request->argument[strcspn(argument, "/")] = '\0';
    int as_csv = false;
    if (session_require(request, route->role) || refuse_on_hub(request, route) ||
        request_read_parameters(request, route->parameters) || request_choice(request, "format", formats, &as_csv) ||
        route->handler(request) || !as_csv)
        return;
    request->content_type = "text/csv; charset=utf-8";
    csv_write(&request->bytes, request->json, &route->table);
    reply_download(request, request->url + strlen(V1), "csv");
}

void routes_answer(struct request *request)
{
    const struct ui_asset *asset = find_asset(request);
    if (check_site(request, asset))
        return;
    if (asset && method_matches(request, "GET")) {
        send_asset(request, asset);
        return;
    }
    const struct route *route = find_route(request, asset);
    if (route)
        run_route(request, route);
}
