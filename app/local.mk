hopstitch_SOURCES += \
	app/command.c app/command.h \
	app/main.c
