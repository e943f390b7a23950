/*
 * `interrupted KIND`: makes events of one kind, with a signal handler's marks after the first instruction of the first,
 * the second of the second, and so on to the last. Prints how many there are, and the drops.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include <hoptap.h>

static volatile long steps, interrupt_at;

static void on_step(int number)
{
    (void)number;
    if (++steps != interrupt_at)
        return;
    HOPTAP_LINK("inlined in handler", interrupt_at, interrupt_at);
    HOPTAP_MARK("called in handler", interrupt_at, HOPTAP_FIELD("text", "long enough for a second slot"));
}

__attribute__((noinline)) static void inlined(long id)
{
    HOPTAP_MARK("outer", id);
}

__attribute__((noinline)) static void called(long id)
{
    HOPTAP_MARK("outer", id, HOPTAP_FIELD("text", "outer"));
}

__attribute__((noinline)) static void scope(long id)
{
    (void)id;
    HOPTAP_SCOPE("outer");
}

/* With the trap flag set, the CPU raises SIGTRAP after each instruction. */
__attribute__((noinline)) static long step_through(void (*event)(long), long at)
{
    steps = 0;
    interrupt_at = at;
    __asm__ volatile("pushfq; orq $0x100, (%%rsp); popfq" : : : "memory", "cc");
    event(at);
    __asm__ volatile("pushfq; andq $~0x100, (%%rsp); popfq" : : : "memory", "cc");
    return steps;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    void (*event)(long) = !strcmp(argv[1], "inlined") ? inlined : !strcmp(argv[1], "called") ? called : scope;
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = on_step}, NULL);
    event(0);
    steps = -1;
    on_step(0); /* declares its points, so that it has the quick way too */
    const long instructions = step_through(event, 0);
    for (long at = 1; at <= instructions; at++)
        step_through(event, at);
    printf("%ld %" PRIu64 "\n", instructions, hoptap_dropped());
    return 0;
}
