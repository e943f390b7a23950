/* The report, as its figures or as a page to save. */
#include "base/period_text.h"
#include "web/api/api.h"
#include "web/api/database.h"
#include "web/report/page.h"

static int read_period(struct request *request, struct report_request *asked)
{
    const char *day = request_parameter(request, "day");
    struct period period;
    struct error err;
    if (day && (request_parameter(request, "from") || request_parameter(request, "to")))
        return refuse(request, MHD_HTTP_BAD_REQUEST, "give day, or from and to, but not both");
    if (day && report_read_day(day, asked, &err))
        return refuse(request, MHD_HTTP_BAD_REQUEST, "day: %s", err.text);
    if (day)
        return 0;
    if (period_read(request, &period))
        return -1;
    asked->from_ns = period.from_ns;
    asked->to_ns = period.to_ns;
    return 0;
}

static int answer(struct request *request, bool as_page)
{
    const struct web *web = request->web;
    const char *limit = request_parameter(request, "clock_limit");
    struct zone zone = {0};
    struct report_request asked = {.appliance = web->fleet ? NULL : appliance_name(web),
                                   .streams = web->content.streams,
                                   .paths = web->content.paths,
                                   .rows = USUAL_REPORT_ROWS,
                                   .clock_limit_ns = USUAL_CLOCK_LIMIT_NS,
                                   .query_limit_ns = web->settings.query_timeout_ns,
                                   .zone = &zone,
                                   .zone_name = request_parameter(request, "zone") ?: "UTC"};
    struct error err;
    if (request_parameter(request, "zone") && zone_load(asked.zone_name, &zone, &err))
        return refuse(request, MHD_HTTP_BAD_REQUEST, "zone: %s", err.text);
    if (limit && (!parse_duration(limit, &asked.clock_limit_ns) || asked.clock_limit_ns <= 0))
        return refuse(request, MHD_HTTP_BAD_REQUEST, "clock_limit must be a duration such as 100us, not '%.64s'",
                      limit);
    if (request_integer(request, "rows", 1, MAX_REPORT_ROWS, &asked.rows) || read_period(request, &asked))
        return -1;
    cJSON *report = NULL;
    const int result = database_conclude(
        request, database_status(web).up ? report_gather(web->content.store, &asked, &report, &err) : QUERY_DOWN, &err);
    if (result)
        return result < 0 ? -1 : database_missed(request, "the report");
    reply_json(request, report);
    if (as_page) {
        char name[32];
        snprintf(name, sizeof name, "report-%.10s", format_local_instant(asked.from_ns, &zone).text);
        request->content_type = "text/html; charset=utf-8";
        report_write_page(&request->bytes, report, &asked);
        reply_download(request, name, "html");
    }
    return 0;
}

int api_report(struct request *request)
{
    return answer(request, false);
}

int api_report_page(struct request *request)
{
    return answer(request, true);
}
