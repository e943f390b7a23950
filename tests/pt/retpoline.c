/* Built with -mindirect-branch=thunk, its indirect calls are made by return instructions. */
static volatile int sink;

static __attribute__((noinline)) void target(void)
{
    sink++;
}

int main(void)
{
    void (*volatile chosen)(void) = target;
    for (int i = 0; i < 5; i++)
        chosen();
    return 0;
}
