#include "analyze/state/provider.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "analyze/state/python/places.h"
#include "base/text.h"

#define PYTHON_MODULE "python_provider.so"

static const char *const python_module_folder = PYTHON_MODULE_FOLDER; /* NULL in a build without Python */

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void append_lines(struct buffer *report, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        text_append_printable(report, text, length);
        buffer_append(report, "\n", 1);
        text += length + (text[length] != '\0');
    }
}

static const char *last_line(const char *text)
{
    const char *newline = strrchr(text, '\n');
    return newline ? newline + 1 : text;
}

/* In the build folder, else beside a program that was moved with its tree, else where it was installed. */
static void *load_python_module(struct error *err)
{
    char program[PATH_MAX] = "", path[PATH_MAX + 64];
    const char *folder = readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? dirname(program) : "";
    snprintf(path, sizeof path, "%s/.libs/" PYTHON_MODULE, folder);
    if (access(path, F_OK))
        snprintf(path, sizeof path, "%s/../lib/hopstitch/" PYTHON_MODULE, folder);
    if (access(path, F_OK))
        snprintf(path, sizeof path, "%s/" PYTHON_MODULE, python_module_folder);
    /* Global, because the extension modules that a provider imports look for CPython's symbols there. */
    void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!module)
        error_set(err, "cannot load Python: %s", dlerror());
    return module;
}

static struct provider *open_python(const char *path, struct buffer *report, struct error *err)
{
    static const struct provider_host host = {PACKAGE_VERSION, history_set, history_remove, history_current};
    if (!python_module_folder) {
        error_set(err, "%s: this hopstitch was configured --without-python", path);
        return NULL;
    }
    void *module = load_python_module(err);
    __typeof__(hopstitch_python_open) *open_script = module ? dlsym(module, "hopstitch_python_open") : NULL;
    if (!open_script) {
        if (module)
            error_set(err, "cannot load Python: %s", dlerror());
        return NULL;
    }
    char *failure = NULL;
    struct provider *provider = open_script(&host, path, &failure);
    if (!provider) {
        append_lines(report, failure && strchr(failure, '\n') ? failure : "");
        error_set(err, "%s: %s", path, failure ? last_line(failure) : "out of memory");
    }
    free(failure);
    return provider;
}

bool provider_is_built_in(const char *name)
{
    return strcmp(name, "linux") == 0;
}

struct provider *provider_open(const char *name, struct buffer *report, struct error *err)
{
    if (provider_is_built_in(name))
        return native_provider_create(&linux_hooks);
    if (!ends_with(name, ".py") && !ends_with(name, ".so"))
        error_set(err, "a provider is FILE.py, FILE.so or linux, got '%s'", name);
    else if (access(name, R_OK))
        error_set(err, "cannot read %s: %m", name);
    else
        return ends_with(name, ".py") ? open_python(name, report, err) : native_provider_open(name, err);
    return NULL;
}

void provider_close(struct provider *provider)
{
    if (!provider)
        return;
    free(provider->failure);
    provider->close(provider);
}

void provider_enter(struct provider *provider)
{
    if (provider->enter)
        provider->enter(provider);
}

void provider_leave(struct provider *provider)
{
    if (provider->leave)
        provider->leave(provider);
}

bool provider_wants(const struct provider *provider, const char *type)
{
    for (const char *const *wanted = provider->types; wanted && *wanted; wanted++) {
        size_t same = 0;
        while (type[same] && type[same] == (*wanted)[same])
            same++;
        char next = (*wanted)[same];
        if (next == type[same] || ((next == '*' || next == '?' || next == '[') && fnmatch(*wanted, type, 0) == 0))
            return true;
    }
    return !provider->types;
}

static void append_event(struct buffer *report, const struct trace_event *event)
{
    buffer_printf(report, "The event: %" PRId64 " ", event->time_ns);
    text_append_printable(report, event->type, strlen(event->type));
    for (const struct trace_field *field = event->fields; field < event->fields + event->field_count; field++) {
        char scratch[VALUE_SCRATCH_BYTES];
        size_t length;
        const char *text = value_spell(&field->value, scratch, &length);
        buffer_append(report, " ", 1);
        text_append_printable(report, field->name, strlen(field->name));
        buffer_append(report, "=", 1);
        text_append_printable(report, text, length);
    }
    buffer_append(report, "\n", 1);
}

void provider_explain(const struct provider *provider, const struct trace_event *event, struct buffer *report,
                      struct error *err)
{
    const char *failure = provider->failure ?: "out of memory";
    append_lines(report, strchr(failure, '\n') ? failure : "");
    error_set(err, "%s", last_line(failure));
    if (event) {
        append_event(report, event);
        error_prefix(err, "at the event %.200s of %" PRId64, event->type, event->time_ns);
    }
}
