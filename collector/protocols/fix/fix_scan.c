#include "collector/protocols/fix/fix_scan.h"

uint8_t fix_scan_portable(const uint8_t *data, size_t length, uint64_t *delimiters)
{
    unsigned sum = 0;
    for (size_t start = 0; start < length; start += 64) {
        uint64_t word = 0;
        for (size_t i = 0; i < 64 && start + i < length; i++) {
            word |= (uint64_t)(data[start + i] == FIX_DELIMITER) << i;
            sum += data[start + i];
        }
        delimiters[start / 64] = word;
    }
    return sum;
}

#ifdef __x86_64__
#include <immintrin.h>

enum { LANES = 32 };

__attribute__((target("avx2"))) static inline uint64_t delimiters_in(__m256i bytes)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(FIX_DELIMITER)));
}

__attribute__((target("avx2"))) static uint8_t scan_avx2(const uint8_t *data, size_t length, uint64_t *delimiters)
{
    if (length < LANES)
        return fix_scan_portable(data, length, delimiters);
    __m256i sums = _mm256_setzero_si256();
    uint64_t word = 0;
    size_t at = 0;
    for (; at + LANES <= length; at += LANES) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(data + at));
        sums = _mm256_add_epi8(sums, bytes);
        word = at & LANES ? word | delimiters_in(bytes) << LANES : delimiters_in(bytes);
        delimiters[at / 64] = word;
    }
    if (at < length) { /* reads the last 32 bytes again, so as never to read past the end */
        size_t seen = LANES - (length - at);
        __m256i lanes =
            _mm256_setr_epi64x(0x0706050403020100, 0x0F0E0D0C0B0A0908, 0x1716151413121110, 0x1F1E1D1C1B1A1918);
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(data + length - LANES));
        bytes = _mm256_andnot_si256(_mm256_cmpgt_epi8(_mm256_set1_epi8((char)seen), lanes), bytes);
        sums = _mm256_add_epi8(sums, bytes);
        uint64_t rest = delimiters_in(bytes) >> seen;
        delimiters[at / 64] = at & LANES ? word | rest << LANES : rest;
    }
    sums = _mm256_sad_epu8(sums, _mm256_setzero_si256());
    __m128i halves = _mm_add_epi64(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
    return _mm_cvtsi128_si64(halves) + _mm_extract_epi64(halves, 1);
}
#endif

fix_scanner *fix_scanner_pick(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return scan_avx2;
#endif
    return fix_scan_portable;
}
