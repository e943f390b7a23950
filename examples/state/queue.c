/* A native provider: the depth of a queue.    cc -O2 -shared -fPIC queue.c -o queue.so */
#include <hopstitch_provider.h>

const char *const event_types[] = {"*enqueue", "*dequeue", NULL};

int on_init(struct hopstitch_state *state)
{
    return state->set(state, "queue", hopstitch_integer(0));
}

int on_event(const struct hopstitch_event *event, struct hopstitch_state *state)
{
    struct hopstitch_value size = event->field(event, "size");
    if (size.kind != HOPSTITCH_INTEGER)
        return state->fail(state, "the event has no size");
    int64_t change = strstr(event->type, "enqueue") ? size.integer : -size.integer;
    return state->set(state, "queue", hopstitch_integer(state->get(state, "queue").integer + change));
}
