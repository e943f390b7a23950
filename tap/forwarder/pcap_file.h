/* Datagrams as a nanosecond pcap file, each in a frame from and to 127.0.0.1, port 7700. */
#pragma once

#include <stdio.h>

/* Sets errno on failure. */
FILE *pcap_file_open(const char *path);
/* Failures show in ferror(). */
void pcap_file_add(FILE *file, const void *datagram, size_t length);
