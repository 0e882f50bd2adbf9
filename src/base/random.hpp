// Makes seeded random numbers that are the same on every machine, so that a seed reproduces a case.
#pragma once

#include <cstdint>
#include <string_view>

namespace kg {

// The SplitMix64 finaliser: every input bit reaches every output bit.
constexpr uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31);
}

// A seed for one named purpose, so that no two uses of a case's seed share a stream.
constexpr uint64_t derive_seed(uint64_t seed, std::string_view purpose) {
  seed = mix(seed + 0x9E3779B97F4A7C15ULL);
  for (const char c : purpose) seed = mix(seed + static_cast<unsigned char>(c) + 1);
  return seed;
}

// The standard distributions differ between libraries; these draws are the same everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}
  uint64_t next() { return mix(state_ += 0x9E3779B97F4A7C15ULL); }
  int64_t below(int64_t bound) {
    return static_cast<int64_t>(next() % static_cast<uint64_t>(bound));
  }
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }

 private:
  uint64_t state_;
};

}  // namespace kg
