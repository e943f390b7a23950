libhopstitch_a_SOURCES += analyze/tail/tail.h
