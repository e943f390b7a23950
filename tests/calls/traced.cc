// Makes calls in all the ways that a profile has to follow. It is built as a program, and as a library for that to
// load.
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <dlfcn.h>
#include <hoptap.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAL __attribute__((noinline))

#ifdef PLUGIN

REAL static void plugin_detail()
{
}

extern "C" void plugin(void (*callback)())
{
    plugin_detail();
    callback();
}

#else

namespace desk
{
struct Book {
    REAL void add(int depth)
    {
        if (depth)
            add(depth - 1);
        else
            throw 1;
    }
};
} // namespace desk

extern "C" {
static std::jmp_buf escape;

REAL static void leaf()
{
}

static inline __attribute__((always_inline)) void inlined()
{
    leaf();
}

REAL static void jumper()
{
    std::longjmp(escape, 1);
}

REAL static void doomed()
{
    jumper();
}

REAL static void jumps()
{
    for (volatile int i = 0; i < 4; i++) {
        if (!setjmp(escape))
            doomed();
        if (i % 2)
            leaf();
        inlined();
    }
}

REAL static void throws()
{
    try {
        desk::Book().add(2);
    } catch (int) {
        leaf();
    }
}

REAL static void blocks(int id)
{
    HOPTAP_SCOPE("outer");
    HOPTAP_MARK("seen", id);
    for (int i = 0; i < 3; i++) {
        HOPTAP_SCOPE("inner");
        if (i == 1)
            continue;
        leaf();
    }
}

REAL static void *worker(void *count)
{
    for (long i = 0; i < *static_cast<long *>(count); i++)
        leaf();
    return nullptr;
}

REAL static void on_signal(int)
{
    leaf();
}

REAL static void forked()
{
    HOPTAP_FUNCTION();
}
}

int main(int, char **argv)
{
    long count = std::strtol(argv[2], nullptr, 10);
    jumps();
    throws();
    reinterpret_cast<void (*)(void (*)())>(dlsym(dlopen(argv[1], RTLD_NOW), "plugin"))(leaf);
    std::signal(SIGUSR1, on_signal);
    std::raise(SIGUSR1);
    pthread_t thread;
    pthread_create(&thread, nullptr, worker, &count);
    pthread_join(thread, nullptr);
    blocks(1);
    if (fork() == 0) {
        forked();
        _exit(0);
    }
    wait(nullptr);
}

#endif
