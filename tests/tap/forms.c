/* Every form of mark, in source that is both C and C++. */
#include <hoptap.h>
#include <stdio.h>
#include <string.h>

#ifdef __cplusplus
#include <string>

enum class Side : signed char { sell = -1 };

template <class T> static void mark_any(const T &value)
{
    HOPTAP_MARK("template", 1, HOPTAP_FIELD("value", value));
}

static void mark_cpp(void)
{
    HOPTAP_LINK("temporary", std::string(40, 'a'), std::to_string(7), HOPTAP_FIELD("side", Side::sell));
    mark_any(2.5F);
    mark_any(std::string("two"));
}
#endif

int main(void)
{
    const char stock[4] = {'A', 'B', 'C', 'D'};
    const char *nothing = NULL;
    char wide[300];
    int evaluated = 0;
    memset(wide, 'w', sizeof wide);
#ifndef HOPTAP_DISABLE
    if (hoptap_describe("forms", "v1.2"))
        return 1;
#endif
    /* Twice: a point's first mark goes through the library, and later ones may not. */
    for (int lap = 0; lap < 2; lap++) {
        HOPTAP_MARK("largest", UINT64_MAX);
        HOPTAP_MARK("negative", INT64_MIN);
        HOPTAP_MARK("either", lap - 1);
        HOPTAP_MARK("text", "042");
        HOPTAP_MARK("null", nothing);
        HOPTAP_MARK("wide", HOPTAP_TEXT(wide, sizeof wide));
        HOPTAP_LINK("numbers", 5U, 6);
        HOPTAP_LINK("mixed", 5, "C6");
        HOPTAP_LINK("minus", 5, -6);
        HOPTAP_MARK("one", 7, HOPTAP_FIELD("change", -3));
        HOPTAP_MARK("fields", 8, HOPTAP_FIELD("i", -2L), HOPTAP_FIELD("u", UINT64_MAX), HOPTAP_FIELD("f", 0.1),
                    HOPTAP_FIELD("t", HOPTAP_TEXT(stock, sizeof stock)));
        HOPTAP_MARK("once", ++evaluated);
    }
#ifdef __cplusplus
    mark_cpp();
#endif
    printf("%d\n", evaluated);
    return 0;
}
