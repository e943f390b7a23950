#include "web/notify/http_client.h"

#include <curl/curl.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/memory.h"

enum { POLL_MS = 100, QUOTED_BYTES = 200 };

struct http_client {
    CURLM *multi;
    CURL *easy;
    CURLU *url;
    struct curl_slist *headers;
    struct buffer answer; /* its first QUOTED_BYTES */
    char error[CURL_ERROR_SIZE];
};

static CURLU *parse_url(const char *text)
{
    CURLU *url = curl_url();
    char *scheme = NULL;
    bool valid = url && curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK &&
                 curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                 (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0);
    curl_free(scheme);
    if (valid)
        return url;
    curl_url_cleanup(url);
    return NULL;
}

bool http_url_is_valid(const char *url)
{
    CURLU *parsed = parse_url(url);
    bool valid = parsed;
    curl_url_cleanup(parsed);
    return valid;
}

static void extend_path(CURLU *url, const char *end)
{
    char *path = NULL;
    if (!end[0] || curl_url_get(url, CURLUPART_PATH, &path, 0) != CURLUE_OK)
        return;
    size_t length = strlen(path), end_length = strlen(end);
    while (length && path[length - 1] == '/')
        length--;
    bool present = length >= end_length && memcmp(path + length - end_length, end, end_length) == 0;
    struct buffer whole = {0};
    buffer_printf(&whole, "%.*s%s", (int)length, path, present ? "" : end);
    curl_url_set(url, CURLUPART_PATH, buffer_text(&whole), 0);
    buffer_free(&whole);
    curl_free(path);
}

static struct curl_slist *make_headers(const struct node *map)
{
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    headers = curl_slist_append(headers, "Expect:"); /* or a long body waits for an answer that few servers give */
    for (size_t i = 0; map && i < map->count; i++) {
        struct buffer line = {0};
        buffer_printf(&line, "%s: %s", map->items[i].key, map->items[i].text);
        headers = curl_slist_append(headers, buffer_text(&line));
        buffer_free(&line);
    }
    return headers;
}

static size_t keep_answer(char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *answer = context;
    size_t length = size * count, room = QUOTED_BYTES - answer->length;
    buffer_append(answer, bytes, length < room ? length : room);
    return length;
}

static void set_options(struct http_client *client, const struct notify_target *target)
{
    CURL *easy = client->easy;
    curl_easy_setopt(easy, CURLOPT_CURLU, client->url);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "hopstitch");
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(target->timeout_ns / NS_PER_MS));
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* a timeout does not wait for a name lookup that hangs */
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->error);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_answer);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &client->answer);
    if (target->ca_file)
        curl_easy_setopt(easy, CURLOPT_CAINFO, target->ca_file);
}

struct http_client *http_client_create(const struct notify_target *target, const char *path_end, struct error *err)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        error_set(err, "libcurl could not start");
        return NULL;
    }
    struct http_client *client = must_calloc(1, sizeof *client);
    client->multi = curl_multi_init();
    client->easy = curl_easy_init();
    client->url = parse_url(target->address);
    client->headers = make_headers(target->headers);
    if (!client->multi || !client->easy || !client->url || !client->headers) {
        error_set(err, "libcurl could not make a client");
        http_client_free(client);
        return NULL;
    }
    extend_path(client->url, path_end);
    set_options(client, target);
    return client;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    curl_url_cleanup(client->url);
    curl_slist_free_all(client->headers);
    buffer_free(&client->answer);
    free(client);
    curl_global_cleanup();
}

static CURLcode transfer(struct http_client *client, const _Atomic int64_t *deadline_ns)
{
    int running = 1, unread;
    curl_multi_add_handle(client->multi, client->easy);
    while (curl_multi_perform(client->multi, &running) == CURLM_OK && running && clock_steady_ns() < *deadline_ns)
        curl_multi_poll(client->multi, NULL, 0, POLL_MS, NULL);
    const CURLMsg *done = curl_multi_info_read(client->multi, &unread);
    CURLcode code = done ? done->data.result : CURLE_OPERATION_TIMEDOUT;
    curl_multi_remove_handle(client->multi, client->easy);
    return code;
}

enum outcome http_client_post(struct http_client *client, const char *body, const _Atomic int64_t *deadline_ns,
                              struct error *err)
{
    client->answer.length = 0;
    client->error[0] = '\0';
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDS, body);
    CURLcode code = transfer(client, deadline_ns);
    if (code != CURLE_OK) {
        error_set(err, "%s", client->error[0] ? client->error : curl_easy_strerror(code));
        return OUTCOME_FAILED;
    }
    long status = 0;
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 == 2)
        return OUTCOME_DELIVERED;
    const char *answer = buffer_text(&client->answer);
    int quoted = (int)strcspn(answer, "\r\n");
    error_set(err, "HTTP status %ld%s%.*s", status, quoted ? ": " : "", quoted, answer);
    return status >= 500 || status == 408 || status == 429 ? OUTCOME_FAILED : OUTCOME_REFUSED;
}
