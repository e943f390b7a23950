#include "analyze/state/python/objects.h"

#include <structmember.h>

struct event_object {
    PyObject base;
    PyObject *type;
    long long time;
    const struct trace_event *event; /* during the hook */
    PyObject *kept;                  /* a dict, after it */
};

struct state_object {
    PyObject base;
    struct provider *provider;
};

static const struct provider_host *host;
static PyObject *event_class, *state_class, *parse_json;

/* Bytes that are not UTF-8 survive the way into Python and back. */
static PyObject *text_object(const char *bytes, size_t length)
{
    return PyUnicode_DecodeUTF8(bytes, (Py_ssize_t)length, "surrogateescape");
}

static PyObject *object_of(struct hopstitch_value value)
{
    switch (value.kind) {
    case HOPSTITCH_INTEGER:
        return PyLong_FromLongLong(value.integer);
    case HOPSTITCH_LARGE:
        return PyLong_FromUnsignedLongLong((uint64_t)value.integer);
    case HOPSTITCH_REAL:
        return PyFloat_FromDouble(value.real);
    case HOPSTITCH_TEXT:
        return text_object(value.text, value.length);
    case HOPSTITCH_JSON:
        return PyObject_CallFunction(parse_json, "s#", value.text, (Py_ssize_t)value.length);
    default:
        Py_RETURN_NONE;
    }
}

/* NULL, with no exception, for what cannot be a name. */
static const char *name_in(PyObject *key)
{
    Py_ssize_t length = 0;
    const char *name = PyUnicode_Check(key) ? PyUnicode_AsUTF8AndSize(key, &length) : NULL;
    if (!name)
        PyErr_Clear();
    return name && strlen(name) == (size_t)length ? name : NULL;
}

static PyObject *no_such_key(PyObject *key)
{
    PyObject *arguments = PyTuple_Pack(1, key);
    if (arguments)
        PyErr_SetObject(PyExc_KeyError, arguments);
    Py_XDECREF(arguments);
    return NULL;
}

static PyObject *iterator_over(PyObject *owned)
{
    PyObject *iterator = owned ? PyObject_GetIter(owned) : NULL;
    Py_XDECREF(owned);
    return iterator;
}

static PyObject *fields_of(const struct event_object *self)
{
    if (!self->event)
        return self->kept ? Py_NewRef(self->kept) : PyDict_New();
    PyObject *fields = PyDict_New();
    for (size_t i = 0; fields && i < self->event->field_count; i++) {
        const struct trace_field *field = &self->event->fields[i];
        PyObject *name = text_object(field->name, strlen(field->name));
        PyObject *value = name ? object_of(natural_value(field)) : NULL;
        if (!value || !PyDict_SetDefault(fields, name, value))
            Py_CLEAR(fields);
        Py_XDECREF(name);
        Py_XDECREF(value);
    }
    return fields;
}

static PyObject *event_subscript(struct event_object *self, PyObject *key)
{
    if (self->kept)
        return PyObject_GetItem(self->kept, key);
    const char *name = self->event ? name_in(key) : NULL;
    const struct trace_field *field = name ? trace_event_field(self->event, name) : NULL;
    return field ? object_of(natural_value(field)) : no_such_key(key);
}

static Py_ssize_t event_length(struct event_object *self)
{
    PyObject *fields = fields_of(self);
    Py_ssize_t length = fields ? PyDict_Size(fields) : -1;
    Py_XDECREF(fields);
    return length;
}

static PyObject *event_iterate(struct event_object *self)
{
    return iterator_over(fields_of(self));
}

static void event_free(struct event_object *self)
{
    Py_XDECREF(self->type);
    Py_XDECREF(self->kept);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject event_base = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "hopstitch.EventBase",
    .tp_basicsize = sizeof(struct event_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_dealloc = (destructor)event_free,
    .tp_iter = (getiterfunc)event_iterate,
    .tp_as_mapping = &(PyMappingMethods){(lenfunc)event_length, (binaryfunc)event_subscript},
    .tp_members = (PyMemberDef[]){{"type", T_OBJECT, offsetof(struct event_object, type), READONLY},
                                  {"time", T_LONGLONG, offsetof(struct event_object, time), READONLY},
                                  {NULL}},
};

PyObject *event_object_create(const struct trace_event *event)
{
    struct event_object *self = (struct event_object *)PyType_GenericAlloc((PyTypeObject *)event_class, 0);
    if (!self)
        return NULL;
    self->event = event;
    self->time = event->time_ns;
    if (!(self->type = text_object(event->type, strlen(event->type))))
        Py_CLEAR(self);
    return (PyObject *)self;
}

int event_object_release(PyObject *event)
{
    struct event_object *self = (struct event_object *)event;
    bool failed = Py_REFCNT(event) > 1 && !(self->kept = fields_of(self));
    self->event = NULL;
    Py_DECREF(event);
    return failed ? -1 : 0;
}

/* A history has one writer, so a thread that the script has started may not touch it between the hooks. */
static struct history *history_of(const struct state_object *self)
{
    if (self->provider)
        return self->provider->history;
    PyErr_SetString(PyExc_RuntimeError, "the state can be used only while a hook runs");
    return NULL;
}

static PyObject *state_subscript(struct state_object *self, PyObject *key)
{
    const char *name = name_in(key);
    const struct history *history = history_of(self);
    struct hopstitch_value value;
    if (!history)
        return NULL;
    return name && host->current(history, name, &value) ? object_of(value) : no_such_key(key);
}

static int state_contains(struct state_object *self, PyObject *key)
{
    const char *name = name_in(key);
    const struct history *history = history_of(self);
    struct hopstitch_value value;
    return history ? name && host->current(history, name, &value) : -1;
}

static int read_integer(PyObject *object, struct hopstitch_value *value)
{
    PyObject *integer = PyNumber_Index(object);
    if (!integer)
        return -1;
    int overflow;
    *value = hopstitch_integer(PyLong_AsLongLongAndOverflow(integer, &overflow));
    if (overflow)
        *value = (struct hopstitch_value){HOPSTITCH_LARGE, (int64_t)PyLong_AsUnsignedLongLong(integer)};
    Py_DECREF(integer);
    if (!overflow || !PyErr_Occurred())
        return 0;
    PyErr_SetString(PyExc_OverflowError, "an integer in the state must be from -2**63 to 2**64 - 1");
    return -1;
}

/* `*holder` then owns the value's text, if it has any. */
static int read_value(PyObject *object, struct hopstitch_value *value, PyObject **holder)
{
    *value = hopstitch_none();
    if (PyUnicode_Check(object)) {
        if (!(*holder = PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape")))
            return -1;
        *value = (struct hopstitch_value){HOPSTITCH_TEXT, .text = PyBytes_AS_STRING(*holder),
                                          .length = PyBytes_GET_SIZE(*holder)};
    } else if (PyIndex_Check(object)) {
        return read_integer(object, value);
    } else if (PyFloat_Check(object)) {
        *value = hopstitch_real(PyFloat_AS_DOUBLE(object));
    } else if (object != Py_None) {
        PyErr_Format(PyExc_TypeError, "a value in the state must be an int, a float, a str or None, not %s",
                     Py_TYPE(object)->tp_name);
        return -1;
    }
    return 0;
}

static int state_remove(struct state_object *self, PyObject *key)
{
    const char *name = name_in(key);
    struct history *history = history_of(self);
    if (history && !(name && host->remove(history, name)))
        no_such_key(key);
    return PyErr_Occurred() ? -1 : 0;
}

static int state_assign(struct state_object *self, PyObject *key, PyObject *object)
{
    if (!object)
        return state_remove(self, key);
    const char *name = name_in(key);
    if (!name) {
        PyErr_Format(PyExc_TypeError, "an attribute's name must be a str of valid text with no NUL, not %R", key);
        return -1;
    }
    PyObject *holder = NULL;
    struct hopstitch_value value;
    struct history *history = read_value(object, &value, &holder) ? NULL : history_of(self);
    struct error err;
    int status = history ? host->set(history, name, &value, &err) : -1;
    if (history && status)
        PyErr_Format(PyExc_ValueError, "%s", err.text);
    Py_XDECREF(holder);
    return status;
}

static Py_ssize_t state_length(struct state_object *self)
{
    const struct history *history = history_of(self);
    return history ? (Py_ssize_t)history->present_count : -1;
}

static PyObject *state_iterate(struct state_object *self)
{
    PyObject *names = PyList_New(0);
    const struct history *history = names ? history_of(self) : NULL;
    if (!history)
        Py_CLEAR(names);
    for (size_t i = 0; names && i < history->attributes.all.count; i++) {
        const struct attribute *attribute = history->attributes.all.items[i];
        if (!attribute->present)
            continue;
        PyObject *name = PyUnicode_FromString(attribute->name);
        if (!name || PyList_Append(names, name))
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return iterator_over(names);
}

static PyTypeObject state_base = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "hopstitch.StateBase",
    .tp_basicsize = sizeof(struct state_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_iter = (getiterfunc)state_iterate,
    .tp_as_sequence = &(PySequenceMethods){.sq_contains = (objobjproc)state_contains},
    .tp_as_mapping =
        &(PyMappingMethods){(lenfunc)state_length, (binaryfunc)state_subscript, (objobjargproc)state_assign},
};

PyObject *state_object_create(void)
{
    return PyType_GenericAlloc((PyTypeObject *)state_class, 0);
}

void state_object_attach(PyObject *state, struct provider *provider)
{
    ((struct state_object *)state)->provider = provider;
}

int objects_start(const struct provider_host *calls, PyObject *support)
{
    host = calls;
    parse_json = PyDict_GetItemString(support, "loads");
    if (PyType_Ready(&event_base) || PyType_Ready(&state_base))
        return -1;
    /* The tuple is kept for good, and the classes with it. */
    PyObject *classes =
        PyObject_CallFunction(PyDict_GetItemString(support, "complete"), "OO", &event_base, &state_base);
    return classes && PyArg_ParseTuple(classes, "OO", &event_class, &state_class) ? 0 : -1;
}
