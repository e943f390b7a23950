/*
 * libhoptap: marks the moment at which a message passes a point in a program. For C11 and C++11, with GCC or Clang.
 *
 *     HOPTAP_MARK("feed.decoded", sequence);
 *     HOPTAP_MARK("order.checked", order_id, HOPTAP_FIELD("symbol", symbol), HOPTAP_FIELD("price", 101.25));
 *     HOPTAP_LINK("strategy.decide", sequence, order_id);
 *
 * An ID is an integer or text, and a field may also be a floating-point number. Text is a C string,
 * HOPTAP_TEXT(bytes, length) or, in C++, anything with data() and size(). Each argument is evaluated once.
 *
 * HOPTAP_SCOPE("name") times the rest of its block, for `hopstitch profile`. So does -finstrument-functions for every
 * function of a program that is linked with this library.
 *
 * A thread's first mark sets up its ring in shared memory, unless hoptap_prepare() already has. After that a mark
 * never blocks, allocates, locks or enters the kernel. A signal handler may mark once its thread is set up.
 * Defining HOPTAP_DISABLE compiles the macros out, arguments included.
 */
#ifndef HOPTAP_H
#define HOPTAP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#include <type_traits>
extern "C" {
#endif

#define HOPTAP_INLINE_ static inline __attribute__((always_inline, no_instrument_function, unused))
#if __has_attribute(noplt) /* keeps lazy symbol binding out of a mark */
#define HOPTAP_API_ __attribute__((visibility("default"), nothrow, noplt))
#else
#define HOPTAP_API_ __attribute__((visibility("default"), nothrow))
#endif

/* Sets up the calling thread's ring now. Returns 0, or a negative errno if its marks will be dropped. */
HOPTAP_API_ int hoptap_prepare(void);
/* Names this process and its build, in place of the defaults; NULL keeps one. -EBUSY after the first mark. */
HOPTAP_API_ int hoptap_describe(const char *process, const char *build);
/* How many of the calling thread's marks have been dropped. */
HOPTAP_API_ uint64_t hoptap_dropped(void);

/* What the macros are made of, and what other languages call. */

enum { HOPTAP_TYPE_I64 = 1, HOPTAP_TYPE_U64 = 2, HOPTAP_TYPE_F64 = 3, HOPTAP_TYPE_TEXT = 4 };
enum { HOPTAP_HAS_LINK = 2 };
enum { HOPTAP_MAX_FIELDS = 16 };

/* Starts as {name, 0, 0}. Its first mark fixes the names and types of its fields. */
struct hoptap_point {
    const char *name;
    uint64_t number, signature;
};

struct hoptap_value {
    const char *name; /* of a field */
    uint32_t type;
    uint32_t length; /* of text */
    union {
        uint64_t number;
        double real;
        const char *text;
    } as;
};

/* `values` are the ID, the link if `flags` is HOPTAP_HAS_LINK, then the fields. */
HOPTAP_API_ void hoptap_write(struct hoptap_point *point, unsigned flags, const struct hoptap_value *values,
                              size_t count);

/* The start and the end of a block of code. Blocks nest, and both calls take the same point. */
HOPTAP_API_ void hoptap_enter(struct hoptap_point *point);
HOPTAP_API_ void hoptap_leave(struct hoptap_point *point);

/* Names that end in an underscore are private, but are compiled into programs: their layout never changes. */

struct hoptap_slot_ {
    uint64_t header; /* from the low end: u32 point, u8 kind, u8 flags, u16 length of the body */
    uint64_t ticks;
    uint64_t body[2];
};

struct hoptap_writer_ {
    uint64_t position, limit; /* in slots; a limit of 0 sends every mark to hoptap_write */
    uint64_t mask;
    struct hoptap_slot_ *slots;
    uint64_t *head;
};

extern __thread struct hoptap_writer_ hoptap_writer_ __attribute__((visibility("default"), tls_model("initial-exec")));

struct hoptap_text_ {
    const void *bytes;
    size_t length;
};

#ifdef __cplusplus
}
#define HOPTAP_CAST_(type, value) static_cast<type>(value)
#define HOPTAP_NULL_ nullptr
#else
#define HOPTAP_CAST_(type, value) ((type)(value))
#define HOPTAP_NULL_ NULL
#endif

HOPTAP_INLINE_ struct hoptap_text_ hoptap_text_at_(const void *bytes, size_t length)
{
    struct hoptap_text_ text = {bytes, length};
    return text;
}

HOPTAP_INLINE_ struct hoptap_value hoptap_unsigned_(const char *name, uint64_t number)
{
    struct hoptap_value value = {name, HOPTAP_TYPE_U64, 0, {number}};
    return value;
}

HOPTAP_INLINE_ struct hoptap_value hoptap_signed_(const char *name, int64_t number)
{
    struct hoptap_value value = {name, HOPTAP_TYPE_I64, 0, {HOPTAP_CAST_(uint64_t, number)}};
    return value;
}

HOPTAP_INLINE_ struct hoptap_value hoptap_real_(const char *name, double real)
{
    struct hoptap_value value = {name, HOPTAP_TYPE_F64, 0, {0}};
    value.as.real = real;
    return value;
}

HOPTAP_INLINE_ struct hoptap_value hoptap_bytes_(const char *name, struct hoptap_text_ text)
{
    struct hoptap_value value = {name, HOPTAP_TYPE_TEXT, 0, {0}};
    value.length = text.length < 255 ? HOPTAP_CAST_(uint32_t, text.length) : 255;
    value.as.text = HOPTAP_CAST_(const char *, text.bytes);
    return value;
}

HOPTAP_INLINE_ struct hoptap_value hoptap_string_(const char *name, const void *string)
{
    size_t length = string ? __builtin_strlen(HOPTAP_CAST_(const char *, string)) : 0;
    return hoptap_bytes_(name, hoptap_text_at_(string, length));
}

/* A negative ID travels as text, since the datagram's numeric IDs are unsigned. */
HOPTAP_INLINE_ int hoptap_is_numeric_id_(struct hoptap_value id)
{
    return id.type == HOPTAP_TYPE_U64 || (id.type == HOPTAP_TYPE_I64 && id.as.number >> 63 == 0);
}

/* Writes a mark of one or two numbers in place. Returns 0 if the library has to. */
HOPTAP_INLINE_ int hoptap_try_slot_(struct hoptap_point *point, unsigned flags, size_t count, struct hoptap_value id,
                                    struct hoptap_value last)
{
#ifdef __x86_64__
    uint64_t ticks = __builtin_ia32_rdtsc(); /* first, so that cache misses below do not delay the time */
    uint64_t number = __atomic_load_n(&point->number, __ATOMIC_ACQUIRE);
    if (__builtin_expect(!number, 0) || !hoptap_is_numeric_id_(id) || (flags && !hoptap_is_numeric_id_(last)))
        return 0;
    /*
     * The xadd reads the position and leaves it far past the limit, in one instruction, which keeps a signal handler's
     * mark out of this slot. Any large number will do, and the header's upper half is in a register anyway.
     */
    uint64_t position = (4 | flags << 8 | count << 19) << 32, header = number;
    __asm__ __volatile__("or {%0, %1|%1, %0}; xadd {%0, %2|%2, %0}"
                         : "+&r"(position), "+&r"(header), "+m"(hoptap_writer_.position)
                         :
                         : "cc", "memory");
    if (__builtin_expect(position >= hoptap_writer_.limit, 0)) {
        hoptap_writer_.position = position;
        return 0;
    }
    struct hoptap_slot_ *slot = &hoptap_writer_.slots[position & hoptap_writer_.mask];
    uint64_t *head = hoptap_writer_.head;
    slot->header = header;
    slot->ticks = ticks;
    slot->body[0] = id.as.number;
    if (count == 2)
        slot->body[1] = last.as.number;
    __atomic_store_n(head, position + 1, __ATOMIC_RELEASE);
    __atomic_store_n(&hoptap_writer_.position, position + 1, __ATOMIC_RELEASE);
    return 1;
#else
    (void)point, (void)flags, (void)count, (void)id, (void)last;
    return 0;
#endif
}

HOPTAP_INLINE_ void hoptap_mark_(struct hoptap_point *point, unsigned flags, const struct hoptap_value *values,
                                 size_t count)
{
    if (count > 2 || values[0].type == HOPTAP_TYPE_TEXT || values[count - 1].type == HOPTAP_TYPE_TEXT) {
        hoptap_write(point, flags, values, count);
    } else if (__builtin_expect(!hoptap_try_slot_(point, flags, count, values[0], values[count - 1]), 0)) {
        /* A copy, so that the usual case keeps its values in registers. */
        const struct hoptap_value copy[2] = {values[0], values[count - 1]};
        hoptap_write(point, flags, copy, count);
    }
}

#ifdef __cplusplus

template <class T, typename std::enable_if<std::is_integral<T>::value, int>::type = 0>
HOPTAP_INLINE_ hoptap_value hoptap_value_(const char *name, T number)
{
    return std::is_signed<T>::value ? hoptap_signed_(name, static_cast<int64_t>(number))
                                    : hoptap_unsigned_(name, static_cast<uint64_t>(number));
}

template <class T, typename std::enable_if<std::is_enum<T>::value, int>::type = 0>
HOPTAP_INLINE_ hoptap_value hoptap_value_(const char *name, T number)
{
    return hoptap_value_(name, static_cast<typename std::underlying_type<T>::type>(number));
}

template <class T, typename std::enable_if<std::is_floating_point<T>::value, int>::type = 0>
HOPTAP_INLINE_ hoptap_value hoptap_value_(const char *name, T real)
{
    return hoptap_real_(name, static_cast<double>(real));
}

template <class T>
HOPTAP_INLINE_ auto hoptap_value_(const char *name, const T &text) -> decltype(void(text.data()), hoptap_value())
{
    return hoptap_bytes_(name, hoptap_text_at_(text.data(), text.size()));
}

HOPTAP_INLINE_ hoptap_value hoptap_value_(const char *name, const char *string)
{
    return hoptap_string_(name, string);
}

HOPTAP_INLINE_ hoptap_value hoptap_value_(const char *name, struct hoptap_text_ text)
{
    return hoptap_bytes_(name, text);
}

template <class T> HOPTAP_INLINE_ hoptap_value hoptap_id_(const T &id)
{
    static_assert(!std::is_floating_point<T>::value, "an ID is an integer or text");
    return hoptap_value_(nullptr, id);
}

template <size_t N>
HOPTAP_INLINE_ void hoptap_mark_list_(hoptap_point *point, unsigned flags, const hoptap_value (&values)[N])
{
    hoptap_mark_(point, flags, values, N - 1);
}

#define HOPTAP_VALUE_(name, value) hoptap_value_(name, value)
#define HOPTAP_ID_(id) hoptap_id_(id)
/* One expression, so that temporary strings outlive the call. */
#define HOPTAP_CALL_(point, flags, ...) hoptap_mark_list_(point, flags, {__VA_ARGS__})

#else

struct hoptap_value hoptap_real_id_(const char *name, double real)
    __attribute__((error("an ID is an integer or text")));

/* clang-format off */
#define HOPTAP_PICK_(value, real)                                                                    \
    _Generic((value),                                                                                \
        char *: hoptap_string_, const char *: hoptap_string_,                                        \
        unsigned char *: hoptap_string_, const unsigned char *: hoptap_string_,                      \
        struct hoptap_text_: hoptap_bytes_,                                                          \
        float: (real), double: (real), long double: (real),                                          \
        _Bool: hoptap_unsigned_, unsigned char: hoptap_unsigned_, unsigned short: hoptap_unsigned_,  \
        unsigned: hoptap_unsigned_, unsigned long: hoptap_unsigned_,                                 \
        unsigned long long: hoptap_unsigned_,                                                        \
        default: hoptap_signed_)
/* clang-format on */
#define HOPTAP_VALUE_(name, value) HOPTAP_PICK_(value, hoptap_real_)(name, value)
#define HOPTAP_ID_(id) HOPTAP_PICK_(id, hoptap_real_id_)(NULL, id)
#define HOPTAP_CALL_(point, flags, ...)                                    \
    hoptap_mark_(point, flags, (const struct hoptap_value[]){__VA_ARGS__}, \
                 sizeof((const struct hoptap_value[]){__VA_ARGS__}) / sizeof(struct hoptap_value) - 1)

#endif

#ifdef HOPTAP_DISABLE
#define HOPTAP_SITE_(name, flags, ...)                                 \
    do {                                                               \
        (void)sizeof((HOPTAP_CALL_(HOPTAP_NULL_, 0, __VA_ARGS__), 0)); \
    } while (0)
#else
#define HOPTAP_SITE_(name, flags, ...)                            \
    do {                                                          \
        static struct hoptap_point hoptap_site_ = {(name), 0, 0}; \
        HOPTAP_CALL_(&hoptap_site_, flags, __VA_ARGS__);          \
    } while (0)
#endif

/* A last, unused value lets the list of fields be empty in standard C and C++. */
#define HOPTAP_END_ hoptap_unsigned_(HOPTAP_NULL_, 0)
#define HOPTAP_MARK_(name, id, ...) HOPTAP_SITE_(name, 0, HOPTAP_ID_(id), __VA_ARGS__)
#define HOPTAP_LINK_(name, id, link, ...) \
    HOPTAP_SITE_(name, HOPTAP_HAS_LINK, HOPTAP_ID_(id), HOPTAP_ID_(link), __VA_ARGS__)

/* HOPTAP_MARK(name, id, fields...) and HOPTAP_LINK(name, id, link, fields...). Names are string literals. */
#define HOPTAP_MARK(name, ...) HOPTAP_MARK_("" name, __VA_ARGS__, HOPTAP_END_)
#define HOPTAP_LINK(name, ...) HOPTAP_LINK_("" name, __VA_ARGS__, HOPTAP_END_)
#define HOPTAP_FIELD(name, value) HOPTAP_VALUE_("" name, value)
#define HOPTAP_TEXT(bytes, length) hoptap_text_at_(bytes, length)

HOPTAP_INLINE_ struct hoptap_point *hoptap_open_scope_(struct hoptap_point *point)
{
    hoptap_enter(point);
    return point;
}

HOPTAP_INLINE_ void hoptap_close_scope_(struct hoptap_point *const *point)
{
    hoptap_leave(*point);
}

#define HOPTAP_SCOPE_AT_(name, number)                                                                       \
    static struct hoptap_point hoptap_block_##number = {(name), 0, 0};                                       \
    struct hoptap_point *const hoptap_scope_##number __attribute__((cleanup(hoptap_close_scope_), unused)) = \
        hoptap_open_scope_(&hoptap_block_##number)
#define HOPTAP_SCOPE_(name, number) HOPTAP_SCOPE_AT_(name, number)

/* HOPTAP_SCOPE(name) lasts until its block is left, in whatever way. HOPTAP_FUNCTION() is named after its function. */
#ifdef HOPTAP_DISABLE
#define HOPTAP_SCOPE(name) ((void)sizeof("" name))
#define HOPTAP_FUNCTION() ((void)0)
#else
#define HOPTAP_SCOPE(name) HOPTAP_SCOPE_("" name, __COUNTER__)
#define HOPTAP_FUNCTION() HOPTAP_SCOPE_(__func__, __COUNTER__)
#endif

#endif
