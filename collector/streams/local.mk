libhopstitch_a_SOURCES += \
	collector/streams/decoder.c collector/streams/decoder.h \
	collector/streams/decoder_feed.c \
	collector/streams/decoder_live.c \
	collector/streams/decoder_setup.c \
	collector/streams/decoder_state.h \
	collector/streams/decoding_warnings.c collector/streams/decoding_warnings.h \
	collector/streams/event_batch.h \
	collector/streams/event_time.h \
	collector/streams/known_flows.h \
	collector/streams/reassembly.c collector/streams/reassembly.h \
	collector/streams/routes.c collector/streams/routes.h \
	collector/streams/step_matcher.c collector/streams/step_matcher.h \
	collector/streams/stream_counters.h \
	collector/streams/stream_settings.c collector/streams/stream_settings.h \
	collector/streams/tap_codec.c collector/streams/tap_codec.h \
	collector/streams/tap_fields.c \
	collector/streams/tap_state.h \
	collector/streams/tcp.c collector/streams/tcp.h \
	collector/streams/tcp_window.c collector/streams/tcp_window.h
