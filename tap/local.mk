EXTRA_DIST += tap/datagram.h
