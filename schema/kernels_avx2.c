#include "schema/kernels.h"

#ifdef __x86_64__

#include "schema/decimal.h"

#include <glib.h>
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

/* AVX2 cannot convert 64-bit integers. Added to this, one below 2^51 lies in a double's low bits.
 */
#define MAGIC 0x1.8p52

static bool is_usable(void)
{
    return __builtin_cpu_supports("avx2");
}

AVX2 static __m256i load(const int64_t *values)
{
    return _mm256_loadu_si256((const __m256i_u *)values);
}

AVX2 static void decimals_to_bits(int64_t *values, size_t count, int places)
{
    const __m256d magic = _mm256_set1_pd(MAGIC);
    const __m256d scale = _mm256_set1_pd(tmk_decimal_scale(places));
    const __m256i exponent = _mm256_set1_epi64x((int64_t)(UINT64_C(0xfff) << 52));
    size_t i = 0;
    for (; i + TMK_KERNEL_LANES <= count; i += TMK_KERNEL_LANES) {
        __m256i biased = _mm256_add_epi64(load(values + i), _mm256_castpd_si256(magic));
        if (!_mm256_testz_si256(_mm256_xor_si256(biased, _mm256_castpd_si256(magic)), exponent)) {
            break;
        }
        __m256d whole = _mm256_sub_pd(_mm256_castsi256_pd(biased), magic);
        _mm256_storeu_pd((double *)(values + i), places > 0 ? _mm256_div_pd(whole, scale) : whole);
    }
    _mm256_zeroupper();
    tmk_kernels_portable.decimals_to_bits(values + i, count - i, places);
}

AVX2 static bool bits_to_decimals(const int64_t *bits, int64_t *digits, size_t count, int places)
{
    const __m256d magic = _mm256_set1_pd(MAGIC);
    const __m256d scale = _mm256_set1_pd(tmk_decimal_scale(places));
    size_t i = 0;
    for (; i + TMK_KERNEL_LANES <= count; i += TMK_KERNEL_LANES) {
        __m256d scaled = _mm256_mul_pd(_mm256_castsi256_pd(load(bits + i)), scale);
        __m256d size = _mm256_andnot_pd(_mm256_set1_pd(-0.0), scaled);
        __m256d fits = _mm256_cmp_pd(size, _mm256_set1_pd(0x1p51 - 1), _CMP_LT_OQ);
        __m256d biased = _mm256_add_pd(scaled, magic);
        __m256d whole = _mm256_sub_pd(biased, magic);
        __m256d back = places > 0 ? _mm256_div_pd(whole, scale) : whole;
        __m256i same = _mm256_cmpeq_epi64(_mm256_castpd_si256(back), load(bits + i));
        if (_mm256_movemask_pd(_mm256_and_pd(fits, _mm256_castsi256_pd(same))) != 0xf) {
            return false;
        }
        _mm256_storeu_si256(
            (__m256i_u *)(digits + i),
            _mm256_sub_epi64(_mm256_castpd_si256(biased), _mm256_castpd_si256(magic)));
    }
    _mm256_zeroupper();
    return tmk_kernels_portable.bits_to_decimals(bits + i, digits + i, count - i, places);
}

AVX2 static tmk_real_totals total_reals(const int64_t *values, size_t count)
{
    __m256d min = _mm256_set1_pd(INFINITY);
    __m256d max = _mm256_set1_pd(-INFINITY);
    __m256d sum = _mm256_setzero_pd();
    __m256d falls = _mm256_setzero_pd();
    for (const int64_t *at = values; at < values + count; at += TMK_KERNEL_LANES) {
        __m256d value = _mm256_castsi256_pd(load(at));
        sum = _mm256_add_pd(sum, value);
        min = _mm256_min_pd(value, min);
        max = _mm256_max_pd(value, max);
        falls = _mm256_or_pd(falls,
                             _mm256_cmp_pd(value, _mm256_castsi256_pd(load(at - 1)), _CMP_LT_OQ));
    }
    return (tmk_real_totals){.min = MIN(MIN(min[0], min[1]), MIN(min[2], min[3])) + 0.0,
                             .max = MAX(MAX(max[0], max[1]), MAX(max[2], max[3])) + 0.0,
                             .sum = (sum[0] + sum[1]) + (sum[2] + sum[3]),
                             .falls = _mm256_movemask_pd(falls) != 0};
}

/* The halves of the values, which are made unsigned, are summed apart so that nothing overflows. */
AVX2 static tmk_integer_totals total_integers(const int64_t *values, size_t count)
{
    __m256i min = _mm256_set1_epi64x(INT64_MAX);
    __m256i max = _mm256_set1_epi64x(INT64_MIN);
    __m256i high = _mm256_setzero_si256();
    __m256i low = _mm256_setzero_si256();
    __m256i falls = _mm256_setzero_si256();
    for (const int64_t *at = values; at < values + count; at += TMK_KERNEL_LANES) {
        __m256i value = load(at);
        min = _mm256_blendv_epi8(min, value, _mm256_cmpgt_epi64(min, value));
        max = _mm256_blendv_epi8(max, value, _mm256_cmpgt_epi64(value, max));
        falls = _mm256_or_si256(falls, _mm256_cmpgt_epi64(load(at - 1), value));
        __m256i raised = _mm256_xor_si256(value, _mm256_set1_epi64x(INT64_MIN));
        high = _mm256_add_epi64(high, _mm256_srli_epi64(raised, 32));
        low = _mm256_add_epi64(low, _mm256_and_si256(raised, _mm256_set1_epi64x(UINT32_MAX)));
    }
    __extension__ typedef __int128 wide;
    return (tmk_integer_totals){.min = MIN(MIN(min[0], min[1]), MIN(min[2], min[3])),
                                .max = MAX(MAX(max[0], max[1]), MAX(max[2], max[3])),
                                .sum = ((wide)(high[0] + high[1] + high[2] + high[3]) << 32) +
                                       (low[0] + low[1] + low[2] + low[3]) - ((wide)count << 63),
                                .falls = !_mm256_testz_si256(falls, falls)};
}

const tmk_kernels tmk_kernels_avx2 = {"avx2",           is_usable,   decimals_to_bits,
                                      bits_to_decimals, total_reals, total_integers};

#endif
