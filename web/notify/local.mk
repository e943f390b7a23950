libhopstitch_a_SOURCES += \
	web/notify/courier.c web/notify/courier.h \
	web/notify/http_client.c web/notify/http_client.h \
	web/notify/keeper.c web/notify/keeper.h \
	web/notify/message.c web/notify/message.h \
	web/notify/notifier.c web/notify/notifier.h \
	web/notify/notify_settings.c web/notify/notify_settings.h \
	web/notify/outbox.c web/notify/outbox.h \
	web/notify/syslog_client.c web/notify/syslog_client.h \
	web/notify/outcome.h

check_PROGRAMS += tests/unit/notify
