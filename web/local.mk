libhopstitch_a_SOURCES += \
	web/access/access.c web/access/access.h \
	web/access/hosts.c web/access/hosts.h \
	web/access/throttle.c web/access/throttle.h \
	web/access/users.c web/access/users.h \
	web/api/alerts.c \
	web/api/api.h \
	web/api/breakdown.c \
	web/api/channel_list.c web/api/channel_list.h \
	web/api/channels.c \
	web/api/charts.c \
	web/api/clocks.c \
	web/api/compare.c \
	web/api/config.c \
	web/api/database.c web/api/database.h \
	web/api/dimensions.c web/api/groups.c web/api/groups.h web/api/league.c \
	web/api/events.c \
	web/api/feeds.c \
	web/api/fleet.c web/api/fleet.h \
	web/api/hop_calls.c \
	web/api/incidents.c web/api/incidents.h \
	web/api/journey.c \
	web/api/journey_json.c web/api/journey_json.h \
	web/api/journey_lists.c \
	web/api/journey_lookup.c web/api/journey_lookup.h \
	web/api/journey_search.c \
	web/api/ledger.c \
	web/api/live.c web/api/live.h \
	web/api/openapi.c \
	web/api/orders.c \
	web/api/paging.c web/api/paging.h \
	web/api/report.c \
	web/api/scope.c web/api/scope.h \
	web/api/session.c \
	web/api/shapes.c web/api/shapes.h \
	web/api/state.c \
	web/api/system.c \
	web/history/channel_trouble.h \
	web/history/picks.c web/history/picks.h \
	web/history/recent.c web/history/recent.h \
	web/history/shelf.c web/history/shelf.h \
	web/history/tally.c web/history/tally.h \
	web/http/connections.c web/http/connections.h \
	web/http/csv.c web/http/csv.h \
	web/http/daemon.c web/http/daemon.h \
	web/http/request.c web/http/request.h \
	web/http/routes.c web/http/routes.h \
	web/metrics/exposition.c web/metrics/exposition.h \
	web/metrics/metrics.c \
	web/metrics/value_metrics.c web/metrics/value_metrics.h \
	web/report/chart.c web/report/chart.h \
	web/report/figures.c web/report/figures.h \
	web/report/html.c web/report/html.h \
	web/report/page.c web/report/page.h \
	web/report/path_report.c web/report/path_report.h \
	web/report/paths_page.c web/report/paths_page.h \
	web/report/verdict.c web/report/verdict.h \
	web/report/style.h \
	web/server.h \
	web/web.c web/web.h \
	web/web_settings.c web/web_settings.h
check_PROGRAMS += tests/unit/web_memory
EXTRA_DIST += web/openapi.yaml
BUILT_SOURCES += web/openapi.inc
CLEANFILES += web/openapi.inc

web/openapi.inc: web/openapi.yaml
	$(AM_V_GEN)$(MKDIR_P) web && od -An -v -tu1 $(srcdir)/web/openapi.yaml | sed 's/[0-9][0-9]*/&,/g' >$@
