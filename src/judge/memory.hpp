// Gives the verdict of --max-memory-growth, from the two sides' peak memory.
#pragma once

#include "model/evidence.hpp"

namespace kg {

// Peak memory is read from the operating system, and varies by less than this from run to run.
constexpr int64_t memory_noise_bytes = 1 << 20;
constexpr int64_t notable_memory_bytes = memory_noise_bytes / 2;

// From the two sides' peaks; none unless both have one. `max_growth` is in percent.
std::optional<MemoryVerdict> memory_verdict(const CaseResult& result, double max_growth);

// Sets that verdict, and observes growth.
void judge_memory(Evidence& evidence, double max_growth);

}  // namespace kg
