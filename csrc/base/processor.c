/* Whether this build and this processor both have the instructions that SW_TARGET names. */
#include "common.h"

int sw_has_vector_code(void)
{
#ifdef SW_AVX2
    int has_vectors = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    return has_vectors && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
#else
    return 0;
#endif
}
