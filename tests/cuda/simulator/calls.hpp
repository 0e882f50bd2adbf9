// What every runtime call has in common: tracing, injected failures, and errors that stick.
//
//   KERNELGATE_SIM_TRACE=FILE         appends each call's name to FILE
//   KERNELGATE_SIM_FAIL=NAME:N:CODE   the Nth call of NAME in a process, and all after, return CODE
//   KERNELGATE_SIM_CARDS=N            how many the machine has
//   KERNELGATE_SIM_EXCLUSIVE=FILE     exclusive-process mode, by a lock on FILE
//   KERNELGATE_SIM_NAME=TEXT          another name, under which reports keep its made-up times
//   KERNELGATE_SIM_MEMORY=BYTES       the size of the card
//   KERNELGATE_SIM_CLOCK_MHZ=N        its clock as NVML reads it, of a peak of 1000
//   KERNELGATE_SIM_CLOCK_REASONS=N    NVML's reasons for that clock
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstdlib>
#include <functional>

namespace sim {

constexpr int kPeakMhz = 1000;

// Runs the body of a runtime call, which fails by require().
cudaError_t call(const char* name, const std::function<void()>& body);
void require(bool condition, cudaError_t otherwise);

// Fails this call and every later one, as a fault on the device does.
void poison_process(cudaError_t fault);
cudaError_t last_error(bool clear);

inline int64_t setting(const char* variable, int64_t fallback) {
  const char* text = std::getenv(variable);
  return text == nullptr ? fallback : std::strtoll(text, nullptr, 0);
}

}  // namespace sim
