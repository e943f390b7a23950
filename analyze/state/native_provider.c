/* Providers that keep to hopstitch_provider.h. */
#include <dlfcn.h>

#include "analyze/state/provider.h"

struct native {
    struct provider provider;
    struct hopstitch_state state;
    struct native_hooks hooks;
    void *library;
};

struct shown_event {
    struct hopstitch_event shown;
    const struct trace_event *event;
};

static struct provider *provider_of(struct hopstitch_state *state)
{
    return (struct provider *)((char *)state - offsetof(struct native, state));
}

static int state_fail(struct hopstitch_state *state, const char *reason)
{
    struct provider *provider = provider_of(state);
    provider->failure = provider->failure ?: must_strdup(reason ?: "it gave no reason");
    return -1;
}

static struct hopstitch_value state_get(struct hopstitch_state *state, const char *attribute)
{
    struct hopstitch_value value;
    history_current(provider_of(state)->history, attribute, &value);
    return value;
}

static int state_set(struct hopstitch_state *state, const char *attribute, struct hopstitch_value value)
{
    struct history *history = provider_of(state)->history;
    struct error err;
    if (value.kind == HOPSTITCH_NONE)
        history_remove(history, attribute);
    else if (history_set(history, attribute, &value, &err))
        return state_fail(state, err.text);
    return 0;
}

static struct hopstitch_value event_field(const struct hopstitch_event *shown, const char *name)
{
    const struct trace_field *field = trace_event_field(((const struct shown_event *)shown)->event, name);
    return field ? natural_value(field) : hopstitch_none();
}

static const char *event_field_name(const struct hopstitch_event *shown, size_t index)
{
    return index < shown->field_count ? ((const struct shown_event *)shown)->event->fields[index].name : NULL;
}

static int outcome(struct native *native, const char *hook, int returned)
{
    if (UNLIKELY(returned)) {
        struct error err;
        error_set(&err, "%s returned %d", hook, returned);
        state_fail(&native->state, err.text);
    }
    return native->provider.failure ? -1 : 0;
}

static int call_init(struct provider *provider)
{
    struct native *native = (struct native *)provider;
    return native->hooks.init ? outcome(native, "on_init", native->hooks.init(&native->state)) : 0;
}

static int call_event(struct provider *provider, const struct trace_event *event)
{
    struct native *native = (struct native *)provider;
    struct shown_event shown = {{event->time_ns, event->type, event->field_count, event_field, event_field_name},
                                event};
    return native->hooks.event ? outcome(native, "on_event", native->hooks.event(&shown.shown, &native->state)) : 0;
}

static int call_fini(struct provider *provider)
{
    struct native *native = (struct native *)provider;
    return native->hooks.fini ? outcome(native, "on_fini", native->hooks.fini(&native->state)) : 0;
}

static void close_native(struct provider *provider)
{
    struct native *native = (struct native *)provider;
    if (native->library)
        dlclose(native->library);
    free(native);
}

struct provider *native_provider_create(const struct native_hooks *hooks)
{
    struct native *native = must_calloc(1, sizeof *native);
    *native = (struct native){{call_init, call_event, call_fini, .close = close_native, .types = hooks->types},
                              {state_get, state_set, state_fail},
                              *hooks};
    return &native->provider;
}

static int check_version(void *library, const char *path, struct error *err)
{
    const int *version = dlsym(library, "hopstitch_provider_version");
    if (!version)
        return error_set(err, "%s is no provider: it was not built with <hopstitch_provider.h>", path);
    if (*version < 1 || *version > HOPSTITCH_PROVIDER_VERSION)
        return error_set(err,
                         "%s was built for version %d of <hopstitch_provider.h>, and this hopstitch has version %d",
                         path, *version, HOPSTITCH_PROVIDER_VERSION);
    return 0;
}

struct provider *native_provider_open(const char *path, struct error *err)
{
    /* A bare name would be looked for among the system's libraries. */
    char *real = realpath(path, NULL);
    void *library = dlopen(real ?: path, RTLD_NOW | RTLD_LOCAL);
    free(real);
    if (!library) {
        error_set(err, "cannot load the provider: %s", dlerror());
        return NULL;
    }
    if (check_version(library, path, err)) {
        dlclose(library);
        return NULL;
    }
    struct native_hooks hooks = {dlsym(library, "on_init"), dlsym(library, "on_event"), dlsym(library, "on_fini"),
                                 dlsym(library, "event_types")};
    struct provider *provider = native_provider_create(&hooks);
    ((struct native *)provider)->library = library;
    return provider;
}
