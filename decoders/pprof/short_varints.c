#include "decoders/pprof/short_varints.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WITH_AVX2 __attribute__((target("avx2,popcnt")))

/* For each set of lanes, their numbers in a row. */
static uint8_t lanes_of[256][8];
static bool has_avx2;

__attribute__((constructor)) static void prepare(void)
{
    __builtin_cpu_init();
    has_avx2 = __builtin_cpu_supports("avx2");
    for (size_t set = 0; set < COUNT_OF(lanes_of); set++)
        for (uint8_t lane = 0, count = 0; lane < 8; lane++)
            if (set >> lane & 1)
                lanes_of[set][count++] = lane;
}

/* With their signs, so a byte that is not the last of its varint is negative. */
WITH_AVX2 static __m256i widen(const uint8_t *bytes)
{
    return _mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)bytes));
}

WITH_AVX2 static unsigned negative_lanes(__m256i lanes)
{
    return (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(lanes));
}

/* In the lanes where `continues` is negative, `lower` is the next lower group of 7 bits. */
WITH_AVX2 static __m256i take_in(__m256i values, __m256i lower, __m256i continues)
{
    __m256i longer = _mm256_or_si256(_mm256_slli_epi32(values, 7), _mm256_and_si256(lower, _mm256_set1_epi32(0x7f)));

    return _mm256_castps_si256(
        _mm256_blendv_ps(_mm256_castsi256_ps(values), _mm256_castsi256_ps(longer), _mm256_castsi256_ps(continues)));
}

/* Each lane works out the varint that would end at its byte. Those where one does end are then moved together. */
WITH_AVX2 static size_t decode_with_avx2(struct bytes input, uint64_t *out)
{
    size_t count = 0;
    unsigned too_long = input.data[input.size - 1] & 0x80;

    for (size_t at = 0; at < input.size; at += 8) {
        const uint8_t *bytes = input.data + at;
        __m256i last = widen(bytes), second = widen(bytes - 1), third = widen(bytes - 2);
        __m256i has_third = _mm256_and_si256(second, third);
        __m256i values = take_in(take_in(last, second, second), third, has_third);
        unsigned ends = ~negative_lanes(last) & ((1U << MIN(input.size - at, 8)) - 1);
        too_long |= negative_lanes(_mm256_and_si256(has_third, widen(bytes - 3))) & ends;
        values = _mm256_permutevar8x32_epi32(values, widen(lanes_of[ends]));
        _mm256_storeu_si256((__m256i *)(out + count), _mm256_cvtepu32_epi64(_mm256_castsi256_si128(values)));
        _mm256_storeu_si256((__m256i *)(out + count + 4), _mm256_cvtepu32_epi64(_mm256_extracti128_si256(values, 1)));
        count += (size_t)__builtin_popcount(ends);
    }
    return too_long ? 0 : count;
}
#endif

size_t short_varints_decode(struct bytes input, uint64_t *out)
{
#ifdef __x86_64__
    if (has_avx2 && input.size)
        return decode_with_avx2(input, out);
#endif
    return 0;
}
