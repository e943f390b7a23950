#include "app/runtime/cores.h"

#include <errno.h>
#include <sched.h>

cpu_set_t cores_named(const struct config *config)
{
    cpu_set_t named;
    CPU_ZERO(&named);
    for (size_t i = 0; i < config->sources.count; i++)
        for (int64_t queue = 0; queue < config->sources.items[i].queues; queue++)
            if (config->sources.items[i].cores[queue] >= 0)
                CPU_SET(config->sources.items[i].cores[queue], &named);
    for (size_t i = 0; i < config->correlator_count; i++)
        if (config->correlator_cores[i] >= 0)
            CPU_SET(config->correlator_cores[i], &named);
    return named;
}

static int take_core(int core, const struct node *node, const cpu_set_t *allowed, cpu_set_t *rest, struct error *err)
{
    if (core < 0)
        return 0;
    /* A core that the kernel isolates is outside the usual set, and only trying tells whether it may be used. */
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    if (sched_setaffinity(0, sizeof only, &only) || sched_setaffinity(0, sizeof *allowed, allowed))
        return node_error(node, err, "core %d does not exist, or this process may not use it", core);
    CPU_CLR(core, rest);
    return 0;
}

int cores_step_aside(const struct config *config, struct error *err)
{
    cpu_set_t allowed, rest;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return error_set(err, "cannot list the cores: %m");
    rest = allowed;
    for (const struct source_settings *source = config->sources.items;
         source < config->sources.items + config->sources.count; source++)
        for (int64_t queue = 0; queue < source->queues; queue++)
            if (take_core((int)source->cores[queue], node_get(source->node, "cores"), &allowed, &rest, err))
                return -1;
    for (size_t i = 0; i < config->correlator_count; i++)
        if (take_core(config->correlator_cores[i], node_get(config->root, "correlators"), &allowed, &rest, err))
            return -1;
    if (CPU_COUNT(&rest) && sched_setaffinity(0, sizeof rest, &rest))
        return error_set(err, "cannot leave the capture cores: %m");
    return 0;
}

int thread_start(pthread_t *thread, const char *name, int core, void *(*run)(void *), void *context, struct error *err)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (core >= 0) {
        cpu_set_t only;
        CPU_ZERO(&only);
        CPU_SET(core, &only);
        pthread_attr_setaffinity_np(&attributes, sizeof only, &only);
    }
    int failure = pthread_create(thread, &attributes, run, context);
    pthread_attr_destroy(&attributes);
    if (failure) {
        errno = failure;
        return error_set(err, "cannot start the %s thread: %m", name);
    }
    pthread_setname_np(*thread, name);
    return 0;
}
