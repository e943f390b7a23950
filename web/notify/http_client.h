/* Posts JSON to one URL, through libcurl. One thread at a time may use a client. */
#pragma once

#include <stdatomic.h>

#include "web/notify/notify_settings.h"
#include "web/notify/outcome.h"

struct http_client;

bool http_url_is_valid(const char *url);

/* The URL is the target's address, with its path extended by `path_end` unless it already ends so. */
struct http_client *http_client_create(const struct notify_target *target, const char *path_end, struct error *err);
void http_client_free(struct http_client *client);

/* Gives up once the steady clock passes `*deadline_ns`, which another thread may bring forward. */
enum outcome http_client_post(struct http_client *client, const char *body, const _Atomic int64_t *deadline_ns,
                              struct error *err);
