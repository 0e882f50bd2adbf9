// Limits the instruction sets that the builtins are compiled for. Include it before Highway. Each
// further set would cost compile time and gain little.
#pragma once

#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
