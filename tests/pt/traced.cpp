// Moves between functions in every way that a call tree has to follow.
#include <csetjmp>
#include <ctime>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static volatile int sink;
static jmp_buf way_out;

namespace book
{
KEPT void update(int value)
{
    sink = value;
}

KEPT void update(double value)
{
    sink = static_cast<int>(value);
}
} // namespace book

extern "C" {
int library_scale(int value);

KEPT void leaf()
{
    sink = sink + 1;
}

KEPT void second_hop()
{
    sink = 2;
    leaf();
}

KEPT void first_hop()
{
    sink = 1;
    second_hop();
}

KEPT void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    sink = depth;
}

KEPT void jump_out(int depth)
{
    if (!depth)
        longjmp(way_out, 1);
    if (depth > 0)
        jump_out(depth - 1);
    sink = depth;
}

KEPT void with_longjmp()
{
    if (!setjmp(way_out))
        jump_out(3);
    leaf();
    sink = 0;
}

KEPT void thrower(int value)
{
    if (value)
        throw value;
}

KEPT void passes_exception(int value)
{
    thrower(value);
    sink = value;
}

KEPT void with_exception()
{
    try {
        passes_exception(1);
    } catch (int) {
        leaf();
    }
    sink = 0;
}

KEPT void with_kernel()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    sink = getppid();
}

KEPT void handle(int message)
{
    void (*volatile chosen)() = message % 3 ? leaf : first_hop;
    chosen();
    recurse(message % 5);
    book::update(message);
    if (message % 4 == 0)
        book::update(0.5);
    sink = library_scale(message);
}
}

int main()
{
    for (int message = 0; message < 60; message++)
        handle(message);
    with_longjmp();
    with_exception();
    with_kernel();
    recurse(100); // deeper than the CPU's stack of return addresses
    return 0;
}
