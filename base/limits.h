/* The sizes of the tables that a config is compiled into. */
#pragma once

enum {
    MAX_SOURCES = 16,
    MAX_STREAMS = 1024,
    MAX_LINES = 4,      /* of one stream */
    MAX_SELECTORS = 64, /* streams, with one that has lines counted once for each */
    MAX_PATHS = 1024,
    MAX_STEPS = 16, /* of one path */
    MAX_ID_FIELDS = 4,
    MAX_ID_BYTES = 255, /* with its parts joined */
    MAX_DIMENSIONS = 4, /* of one path */
    MAX_GROUPS = 1024,  /* distinct combinations of one path's dimension values */
    MAX_ORIGINS = 65535,
    MAX_SENDERS = 4096,
    MAX_HOSTS = 1024,
};
