/* The sizes of the tables that a config is compiled into. */
#pragma once

enum {
    MAX_SOURCES = 16,
    MAX_STREAMS = 1024,
    MAX_LINES = 4,       /* of one stream */
    MAX_CHANNELS = 4096, /* of one stream */
    MAX_PATHS = 1024,
    MAX_STEPS = 16, /* of one path */
    MAX_ID_FIELDS = 4,
    MAX_ID_BYTES = 255, /* with its parts joined */
    MAX_DIMENSIONS = 4, /* of one path */
    MAX_PATH_FIELDS = 16,
    MAX_PATH_VALUES = MAX_DIMENSIONS + MAX_PATH_FIELDS,
    MAX_ORIGINS = 65535,
    MAX_SENDERS = 4096,
    MAX_HOSTS = 1024,
    MAX_AGENTS = 64,
    MAX_SHARDS = 32,
};
