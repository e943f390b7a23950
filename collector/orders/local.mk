libhopstitch_a_SOURCES += \
	collector/orders/fix_rules.c \
	collector/orders/order_message.h \
	collector/orders/order_reader.c collector/orders/order_reader.h \
	collector/orders/order_rules.c collector/orders/order_rules.h
