/* Requests to the real server, which holds a short replay in memory and has no database. */
#include <microhttpd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "analyze/alerts/alerts.h"
#include "analyze/alerts/silences.h"
#include "app/runtime/replay.h"
#include "base/json.h"
#include "base/text.h"
#include "evidence/evidence.h"
#include "tests/fuzz/fuzz.h"
#include "web/server.h"

static void record_packets(void *recorder, const struct packet *packets, size_t count, int64_t progress_ns)
{
    if (count)
        recorder_add(recorder, packets, count, progress_ns);
    else
        recorder_finish(recorder);
}

/* The capture is written with the seeds. */
static struct web *start_server(void)
{
    static struct replay *replay;
    const struct config *config = trading_config();
    struct error err;
    struct web_settings settings = config->web;
    struct evidence_options recording = {&config->evidence, ".", &config->streams, config->lateness_ns, 1, true};
    struct web_content content = {"fuzz", true, .streams = &config->streams, .paths = &config->paths};
    content.silences = silences_open(NULL, &err);
    content.alerts = alerts_create(&config->alerts, content.silences, (struct alert_listener){0});
    content.evidence = evidence_open(&recording, &err);
    content.histories = sample_histories();
    REQUIRE(content.evidence && !web_settings_listen(&settings, "127.0.0.1:0", &err));
    struct web *web = web_create(&settings, NULL, &err);
    REQUIRE(web && !web_start(web, &content, &err));

    struct results_sink sinks[] = {alerts_sink(content.alerts), web_sink(web)};
    struct replay_options options = {(const char *[]){"trading.pcap"},
                                     1,
                                     sinks,
                                     COUNT_OF(sinks),
                                     .cores = 1,
                                     .packets_decoded = record_packets,
                                     .context = evidence_recorder(content.evidence, 0)};
    REQUIRE((replay = replay_open(config, &options, &err)) && !replay_run(replay, &err));
    web->stopping = true; /* so that an event stream ends with its first event, and no thread outlives its input */
    return web;
}

static struct buffer exchange(struct web *web, const struct buffer *request)
{
    int ends[2];
    const union socket_address *peer = &web->settings.listen;
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    REQUIRE(write(ends[0], request->data, request->length) == (ssize_t)request->length && !shutdown(ends[0], SHUT_WR));
    REQUIRE(MHD_add_connection(web->daemon, ends[1], &peer->any, sizeof(struct sockaddr_in)) == MHD_YES);
    struct buffer reply = {0};
    char piece[1 << 14];
    for (ssize_t length; (length = read(ends[0], piece, sizeof piece)) > 0;)
        buffer_append(&reply, piece, length);
    close(ends[0]);
    return reply;
}

/* Lines: the method and the target, in which `$` stands for `key`; then headers; and after an empty one, the body. */
static struct buffer request_of(struct input_bytes input, const char *key)
{
    struct buffer request = {0};
    struct input_bytes line = take_line(&input);
    for (size_t i = 0; i < line.length; i++)
        if (line.data[i] == '$')
            buffer_printf(&request, "%s", key);
        else
            buffer_append(&request, line.data + i, 1);
    buffer_printf(&request, " HTTP/1.1\r\n");
    while ((line = take_line(&input)).length)
        buffer_printf(&request, "%.*s\r\n", (int)line.length, line.data);
    buffer_printf(&request, "Host: localhost\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n", input.length);
    buffer_append(&request, input.data, input.length);
    return request;
}

static bool is_utf8(const char *text, size_t length)
{
    struct buffer valid = {0};
    text_append_utf8(&valid, text, length);
    bool is_same = valid.length == length;
    buffer_free(&valid);
    return is_same;
}

/* Returns the first answer if it is JSON. libmicrohttpd's own refusals are HTML, and that to HEAD has no body. */
static cJSON *ask(struct web *web, struct input_bytes input, const char *key)
{
    struct buffer request = request_of(input, key), reply = exchange(web, &request);
    const char *head = buffer_text(&reply), *body = strstr(head, "\r\n\r\n");
    const char *type = strstr(head, "\r\nContent-Type: application/json");
    cJSON *json = NULL;
    if (body && type && type < body && body[4] && strncmp(body + 4, "HTTP/", 5) != 0) {
        long status = strtol(head + strlen("HTTP/1.1"), NULL, 10);
        const char *end;
        json = cJSON_ParseWithOpts(body, &end, false);
        REQUIRE(json && is_utf8(body, end - body));
        REQUIRE(status < MHD_HTTP_INTERNAL_SERVER_ERROR || status == MHD_HTTP_SERVICE_UNAVAILABLE);
        REQUIRE(status < MHD_HTTP_BAD_REQUEST || cJSON_IsString(cJSON_GetObjectItem(json, "error")));
    }
    buffer_free(&request);
    buffer_free(&reply);
    return json;
}

void fuzz_http(struct input_bytes input)
{
    static const uint8_t listing[] = "GET /api/v1/paths/trade/journeys?status=complete";
    static struct web *web;
    static char *key;
    if (!web) {
        web = start_server();
        cJSON *found = ask(web, (struct input_bytes){listing, sizeof listing - 1}, "");
        cJSON *journey = cJSON_GetArrayItem(cJSON_GetObjectItem(found, "journeys"), 0);
        REQUIRE(journey);
        key = must_strdup(cJSON_GetStringValue(cJSON_GetObjectItem(journey, "key")));
        cJSON_Delete(found);
    }
    cJSON_Delete(ask(web, input, key));
}
