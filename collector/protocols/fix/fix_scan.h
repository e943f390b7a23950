/* The one pass over every byte of a FIX message, 64 at a time: where its delimiters are, and what it adds up to. */
#pragma once

#include "collector/protocols/fix/fix_cursor.h"

enum { FIX_BLOCK_BYTES = 64 };

/* Only the sum of all its bytes means anything. Starts as `{0}`. */
typedef uint8_t fix_sums __attribute__((vector_size(32)));

/* Takes the last `count` of the 64 bytes before `end`. Adds them to `sums`, and sets bit i for a delimiter at byte i.
 */
typedef uint64_t fix_block_scanner(const uint8_t *end, size_t count, fix_sums *sums);
typedef uint8_t fix_sums_adder(const fix_sums *sums);

static inline uint64_t fix_scan_portable(const uint8_t *end, size_t count, fix_sums *sums)
{
    uint64_t delimiters = 0;
    uint8_t sum = (*sums)[0];
    for (const uint8_t *at = end; at-- > end - count;) {
        delimiters = delimiters << 1 | (*at == FIX_DELIMITER);
        sum += *at;
    }
    (*sums)[0] = sum;
    return delimiters;
}

static inline uint8_t fix_add_up_portable(const fix_sums *sums)
{
    return (*sums)[0];
}

#ifdef __x86_64__
#include <immintrin.h>

#define FIX_AVX2 __attribute__((target("avx2,bmi,bmi2")))

static inline bool fix_has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}

/* Reads all 64 bytes, whatever `count` is. */
FIX_AVX2 static inline uint64_t fix_scan_avx2(const uint8_t *end, size_t count, fix_sums *sums)
{
    static const int64_t kept[16] = {[8] = -1, -1, -1, -1, -1, -1, -1, -1};
    __m256i low = _mm256_loadu_si256((const __m256i *)end - 2), high = _mm256_loadu_si256((const __m256i *)end - 1);
    if (!__builtin_constant_p(count) || count < FIX_BLOCK_BYTES) {
        low &= _mm256_loadu_si256((const __m256i *)((const uint8_t *)kept + count));
        high &= _mm256_loadu_si256((const __m256i *)((const uint8_t *)kept + count) + 1);
    }
    *sums += (fix_sums)low + (fix_sums)high;
    const __m256i delimiter = _mm256_set1_epi8(FIX_DELIMITER);
    uint64_t delimiters = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(low, delimiter)) |
                          (uint64_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(high, delimiter)) << 32;
    return delimiters >> (FIX_BLOCK_BYTES - count);
}

FIX_AVX2 static inline uint8_t fix_add_up_avx2(const fix_sums *sums)
{
    __m256i quarters = _mm256_sad_epu8((__m256i)*sums, _mm256_setzero_si256());
    __m128i halves = _mm_add_epi64(_mm256_castsi256_si128(quarters), _mm256_extracti128_si256(quarters, 1));
    return _mm_cvtsi128_si64(halves) + _mm_extract_epi64(halves, 1);
}
#endif
