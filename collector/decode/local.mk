libhopstitch_a_SOURCES += \
	collector/decode/decoder.c collector/decode/decoder.h \
	collector/decode/decoder_feed.c \
	collector/decode/decoder_live.c \
	collector/decode/decoder_setup.c \
	collector/decode/decoder_state.h \
	collector/decode/decoding_warnings.c collector/decode/decoding_warnings.h \
	collector/decode/event_batch.h \
	collector/decode/event_time.h \
	collector/decode/known_flows.h \
	collector/decode/routes.c collector/decode/routes.h \
	collector/decode/step_matcher.c collector/decode/step_matcher.h \
	collector/stream_counters.h \
	collector/decode/stream_set.h \
	collector/decode/stream_settings.c collector/decode/stream_settings.h \
	collector/decode/tap_codec.c collector/decode/tap_codec.h \
	collector/decode/tap_fields.c \
	collector/decode/tap_state.h
