/* Unaligned integers in either byte order. The caller has checked the length. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define DEFINE_BYTE_ACCESS(order, bits)                                       \
    static inline uint##bits##_t load_##order##bits(const void *bytes)        \
    {                                                                         \
        uint##bits##_t value;                                                 \
        memcpy(&value, bytes, sizeof value);                                  \
        return order##bits##toh(value);                                       \
    }                                                                         \
    static inline void store_##order##bits(void *bytes, uint##bits##_t value) \
    {                                                                         \
        value = hto##order##bits(value);                                      \
        memcpy(bytes, &value, sizeof value);                                  \
    }

/* load_be16, store_be16, load_le64 and so on. */
DEFINE_BYTE_ACCESS(be, 16)
DEFINE_BYTE_ACCESS(be, 32)
DEFINE_BYTE_ACCESS(be, 64)
DEFINE_BYTE_ACCESS(le, 16)
DEFINE_BYTE_ACCESS(le, 32)
DEFINE_BYTE_ACCESS(le, 64)
