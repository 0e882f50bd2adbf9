// Limits the instruction sets that the driver's vector loops are compiled for. Include it before
// Highway. Each target is compiled apart, and on x86 the baseline, AVX2 and AVX-512 are enough.
#pragma once

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL)
