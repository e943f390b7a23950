libhopstitch_a_SOURCES += \
	analyze/orders/connections.c analyze/orders/connections.h \
	analyze/orders/keys.c analyze/orders/keys.h \
	analyze/orders/matching.c analyze/orders/matching.h \
	analyze/orders/order.c analyze/orders/order.h \
	analyze/orders/orders.c analyze/orders/orders.h \
	analyze/orders/orders_carry.c analyze/orders/orders_state.h \
	analyze/orders/waiting.c analyze/orders/waiting.h

check_PROGRAMS += tests/limits/orders
