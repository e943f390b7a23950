/* For each number on its input it makes that many calls of `tick`. The last of them answers, and waits for a line. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define REAL __attribute__((noinline))

#ifdef PLUGIN

void plugin(void);

void plugin(void)
{
}

#else

REAL static void leaf(void)
{
}

REAL static void woken(void)
{
}

REAL static void tick(int waits)
{
    for (int i = 0; i < 9; i++)
        leaf();
    if (!waits)
        return;
    puts("waiting");
    fflush(stdout);
    getchar();
    woken();
}

int main(int argc, char **argv)
{
    if (argc > 1)
        ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "plugin"))();
    for (char line[32]; fgets(line, sizeof line, stdin);)
        for (long left = strtol(line, NULL, 10); left > 0; left--)
            tick(left == 1);
    return 0;
}

#endif
