libhopstitch_a_SOURCES += \
	web/web.h \
	web/web_settings.c web/web_settings.h
EXTRA_DIST += web/openapi.yaml
