// Measures the ceilings that a CPU kernel's GB/s and GFLOP/s can be held against. Each is the best
// of several tries, since a disturbance only ever slows a try down.
#pragma once

namespace kg {

// Reading memory that no cache holds.
double peak_gbytes_per_second(int threads);

// f32 multiply-adds on the widest vectors, counted as two operations each.
double peak_gflops(int threads);

}  // namespace kg
