#pragma once

// Include before Highway. Each further instruction set would cost compile time and gain little.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
