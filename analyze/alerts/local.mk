libhopstitch_a_SOURCES += \
	analyze/alerts/alert.c analyze/alerts/alert.h \
	analyze/alerts/alerts.c analyze/alerts/alerts.h \
	analyze/alerts/attribute_rule.c \
	analyze/alerts/cohorts.c analyze/alerts/cohorts.h \
	analyze/alerts/judge.c analyze/alerts/judge.h analyze/alerts/judge_snapshot.c \
	analyze/alerts/readings.c analyze/alerts/readings.h \
	analyze/alerts/register.c analyze/alerts/register.h \
	analyze/alerts/report.c analyze/alerts/report.h \
	analyze/alerts/rules.c analyze/alerts/rules.h \
	analyze/alerts/schedule.c analyze/alerts/schedule.h \
	analyze/alerts/selection.c analyze/alerts/selection.h \
	analyze/alerts/silences.c analyze/alerts/silences.h \
	analyze/alerts/verdict.c analyze/alerts/verdict.h \
	analyze/alerts/watches.c \
	analyze/alerts/window.c analyze/alerts/window.h

check_PROGRAMS += tests/unit/alert_health tests/unit/alert_late tests/unit/alert_latency tests/unit/alert_settings
EXTRA_DIST += tests/unit/alert_rig.h
