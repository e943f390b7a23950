hopstitch_SOURCES += \
	app/child.c app/child.h \
	app/command.c app/command.h \
	app/command_sql.c \
	app/command_decode.c \
	app/command_discover.c \
	app/command_user.c \
	app/command_demo.c app/demo.c app/demo.h app/private_network.c app/private_network.h \
	app/command_record.c \
	app/main.c
