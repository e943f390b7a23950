/* CTF events as tap datagrams, so that they can be steps of a path. */
#pragma once

#include "collector/source.h"

/* What a stream with `protocol: ctf` takes. */
#define CTF_FILTER "udp src port 0 and udp dst port 7701"

/*
 * Each event is one mark, named as the event and with its fields. `captures` may be NULL; if not, it is taken over,
 * even after a failure, and merged in by its packets' times plus `bias_ns`.
 */
struct source *ctf_source_open(const char *const *paths, size_t count, struct source *captures, int64_t bias_ns,
                               struct error *err);
