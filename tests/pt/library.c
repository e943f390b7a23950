/* A shared library for the traced program. */
int library_scale(int value);

static __attribute__((noinline)) int library_helper(int value)
{
    return value * 3;
}

int library_scale(int value)
{
    return library_helper(value) + 1;
}
