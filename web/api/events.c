/* Server-sent events. Each stream has its connection's thread and sends only the newest figures, so nothing queues. */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "web/api/api.h"
#include "web/api/live.h"

#define FRESH_NS (250 * NS_PER_MS)
#define LOOK_NS (100 * NS_PER_MS)

enum { BLOCK_BYTES = 16 << 10 };

struct stream {
    struct web *web;
    struct request *request; /* gone by the time that the stream is freed */
    struct buffer event;
    size_t sent;
    int64_t newest_ns; /* of the seconds that it has told of */
};

/* A replay's seconds come too quickly to be followed. */
static int64_t newest_ns(struct web *web)
{
    return web->content.replay ? 0 : recent_newest_ns(web->recent);
}

/* For a second, or until a new one's journeys are there. False if the server is stopping. */
static bool await_news(struct stream *stream)
{
    for (int64_t waited_ns = 0; waited_ns < NS_PER_S; waited_ns += LOOK_NS) {
        if (!web_pause(stream->web, LOOK_NS))
            return false;
        if (newest_ns(stream->web) != stream->newest_ns)
            break;
    }
    return true;
}

/* Returns what newest_ns was then. */
static int64_t copy_event(struct web *web, struct buffer *out)
{
    pthread_mutex_lock(&web->event_lock);
    const int64_t second_ns = newest_ns(web);
    if (!web->event.length || clock_steady_ns() - web->event_made_ns > FRESH_NS || second_ns != web->event_newest_ns) {
        web->event_newest_ns = second_ns;
        pthread_rwlock_rdlock(&web->content_lock);
        cJSON *live = live_describe(web);
        pthread_rwlock_unlock(&web->content_lock);
        char *text = cJSON_PrintUnformatted(live);
        web->event.length = 0;
        web->event_made_ns = clock_steady_ns();
        const char *json = text ? text : "{}";
        buffer_printf(&web->event, "event: live\ndata: ");
        text_append_printable_json(&web->event, json, strlen(json));
        buffer_printf(&web->event, "\n\n");
        cJSON_free(text);
        cJSON_Delete(live);
    }
    out->length = 0;
    buffer_append(out, web->event.data, web->event.length);
    pthread_mutex_unlock(&web->event_lock);
    return second_ns;
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room)
{
    struct stream *stream = context;
    if (stream->sent == stream->event.length) {
        /* The stream ends with the login that began it. */
        if (position && (!await_news(stream) || session_caller(stream->request).role < ROLE_VIEWER))
            return MHD_CONTENT_READER_END_OF_STREAM;
        stream->newest_ns = copy_event(stream->web, &stream->event);
        stream->sent = 0;
    }
    size_t length = stream->event.length - stream->sent < room ? stream->event.length - stream->sent : room;
    memcpy(out, stream->event.data + stream->sent, length);
    stream->sent += length;
    return (ssize_t)length;
}

static void free_stream(void *context)
{
    struct stream *stream = context;
    stream->web->event_streams--;
    buffer_free(&stream->event);
    free(stream);
}

int api_events(struct request *request)
{
    struct web *web = request->web;
    struct stream *stream = must_calloc(1, sizeof *stream);
    *stream = (struct stream){.web = web, .request = request};
    if (++web->event_streams <= web->settings.max_connections / 2)
        request->stream =
            MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_stream, stream, free_stream);
    if (!request->stream) {
        free_stream(stream);
        return refuse_busy(request, 5, "too many event streams are open (half of web.max_connections)");
    }
    request->content_type = "text/event-stream";
    reply_header(request, "X-Accel-Buffering", "no");
    return 0;
}
