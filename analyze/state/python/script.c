/* A provider in Python. All scripts share one embedded interpreter, which ends with the last of them. */
#include "analyze/state/python/objects.h"
#include "analyze/state/python/places.h"

/* What support.py's `load` returns. */
enum { ON_INIT, ON_EVENT, ON_FINI, TYPES };

struct script {
    struct provider provider;
    PyObject *loaded, *state;
    const char **types;
    PyGILState_STATE lock;
};

static const char support_source[] = {
#include "analyze/state/python/support.inc"
    0};

static PyObject *support;
static size_t script_count;

/* Takes the exception that is pending. */
static char *describe_exception(void)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback)
        PyException_SetTraceback(value, traceback);
    PyObject *describe = support ? PyDict_GetItemString(support, "describe") : NULL;
    PyObject *text = describe ? PyObject_CallOneArg(describe, value) : NULL;
    char *failure = strdup(text ? PyBytes_AsString(text) : PyExceptionClass_Name(type));
    PyErr_Clear();
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    return failure;
}

/* Leaves the interpreter unlocked. */
static int start_interpreter(const struct provider_host *host, char **failure)
{
    PyConfig config;
    PyConfig_InitPythonConfig(&config);
    config.install_signal_handlers = config.parse_argv = config.configure_c_stdio = config.write_bytecode = 0;
    PyPreConfig early;
    PyPreConfig_InitPythonConfig(&early);
    early.configure_locale = 0; /* the program's own numbers must not follow the user's locale */
    early.utf8_mode = 1;
    PyStatus status = Py_PreInitialize(&early);
    /* Otherwise it would take its library from whichever python3 comes first on PATH. */
    if (!PyStatus_Exception(status))
        status = PyConfig_SetBytesString(&config, &config.program_name, PYTHON_PROGRAM);
    if (!PyStatus_Exception(status))
        status = Py_InitializeFromConfig(&config);
    PyConfig_Clear(&config);
    if (PyStatus_Exception(status)) {
        *failure = strdup(status.err_msg ?: "Python did not start");
        return -1;
    }
    support = PyDict_New();
    PyObject *ran = support ? PyRun_String(support_source, Py_file_input, support, support) : NULL;
    bool failed = !ran || objects_start(host, support);
    if (failed)
        *failure = describe_exception();
    Py_XDECREF(ran);
    PyEval_SaveThread();
    return failed ? -1 : 0;
}

static int call(struct script *script, int hook, PyObject *const *arguments, size_t count)
{
    PyObject *function = PyTuple_GET_ITEM(script->loaded, hook);
    if (function == Py_None)
        return 0;
    state_object_attach(script->state, &script->provider);
    PyObject *result = PyObject_Vectorcall(function, arguments, count, NULL);
    state_object_attach(script->state, NULL);
    if (!result)
        script->provider.failure = describe_exception();
    Py_XDECREF(result);
    return result ? 0 : -1;
}

static int call_init(struct provider *provider)
{
    struct script *script = (struct script *)provider;
    return call(script, ON_INIT, &script->state, 1);
}

static int call_event(struct provider *provider, const struct trace_event *event)
{
    struct script *script = (struct script *)provider;
    PyObject *shown = event_object_create(event);
    int status = shown ? call(script, ON_EVENT, (PyObject *[]){shown, script->state}, 2) : -1;
    if (shown && event_object_release(shown) == 0)
        return status;
    free(provider->failure);
    provider->failure = describe_exception();
    return -1;
}

static int call_fini(struct provider *provider)
{
    struct script *script = (struct script *)provider;
    return call(script, ON_FINI, &script->state, 1);
}

static void enter(struct provider *provider)
{
    ((struct script *)provider)->lock = PyGILState_Ensure();
}

static void leave(struct provider *provider)
{
    PyGILState_Release(((struct script *)provider)->lock);
}

/* Ending the interpreter flushes what the scripts have printed or written. */
static void close_script(struct provider *provider)
{
    struct script *script = (struct script *)provider;
    enter(provider);
    Py_XDECREF(script->loaded);
    Py_XDECREF(script->state);
    if (--script_count)
        leave(provider);
    else
        Py_FinalizeEx();
    free(script->types);
    free(script);
}

static int load(struct script *script, const char *path)
{
    script->loaded = PyObject_CallFunction(PyDict_GetItemString(support, "load"), "N", PyUnicode_DecodeFSDefault(path));
    if (!script->loaded || !(script->state = state_object_create()))
        return -1;
    PyObject *types = PyTuple_GET_ITEM(script->loaded, TYPES);
    if (types == Py_None)
        return 0;
    if (!(script->types = calloc(PyTuple_GET_SIZE(types) + 1, sizeof *script->types))) {
        PyErr_NoMemory();
        return -1;
    }
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(types); i++)
        script->types[i] = PyBytes_AS_STRING(PyTuple_GET_ITEM(types, i));
    script->provider.types = script->types;
    return 0;
}

__attribute__((visibility("default"))) struct provider *hopstitch_python_open(const struct provider_host *host,
                                                                              const char *path, char **failure)
{
    if (strcmp(host->version, PACKAGE_VERSION) != 0) {
        *failure = strdup("the module python_provider.so is from hopstitch " PACKAGE_VERSION);
        return NULL;
    }
    if (!script_count && start_interpreter(host, failure))
        return NULL;
    struct script *script = calloc(1, sizeof *script);
    if (!script)
        return NULL;
    script_count++;
    script->provider = (struct provider){call_init, call_event, call_fini, enter, leave, close_script};
    enter(&script->provider);
    int status = load(script, path);
    if (status)
        *failure = describe_exception();
    leave(&script->provider);
    if (status == 0)
        return &script->provider;
    close_script(&script->provider);
    return NULL;
}
