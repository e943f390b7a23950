hopstitch_SOURCES += \
	app/child.c app/child.h \
	app/command.c app/command.h \
	app/command_user.c \
	app/command_record.c \
	app/main.c
