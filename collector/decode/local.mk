libhopstitch_a_SOURCES += \
	collector/stream_counters.h \
	collector/decode/allowed_values.c collector/decode/allowed_values.h \
	collector/decode/channel_settings.c collector/decode/channel_settings.h \
	collector/decode/decoding_warnings.c collector/decode/decoding_warnings.h \
	collector/decode/event.c collector/decode/event.h \
	collector/decode/event_time.h \
	collector/decode/matcher_setup.c \
	collector/decode/matcher_state.h \
	collector/decode/receiver.c collector/decode/receiver.h \
	collector/decode/receiver_carry.c \
	collector/decode/receiver_live.c \
	collector/decode/receiver_setup.c \
	collector/decode/receiver_state.h \
	collector/decode/route_fields.c collector/decode/route_fields.h \
	collector/decode/step_matcher.c collector/decode/step_matcher.h \
	collector/decode/stream_map.h \
	collector/decode/stream_set.h \
	collector/decode/stream_settings.c collector/decode/stream_settings.h \
	collector/decode/tap_codec.c collector/decode/tap_codec.h \
	collector/decode/tap_fields.c \
	collector/decode/tap_time.c collector/decode/tap_time.h \
	collector/decode/tap_state.h
