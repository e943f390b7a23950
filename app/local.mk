hopstitch_SOURCES += \
	app/command.c app/command.h \
	app/command_user.c \
	app/main.c
