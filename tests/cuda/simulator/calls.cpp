#include "calls.hpp"

#include <cstdio>
#include <cstring>
#include <mutex>

namespace sim {
namespace {

struct Failure {
  cudaError_t status;
};

std::mutex one_call_at_a_time;
cudaError_t sticky = cudaSuccess;
cudaError_t last = cudaSuccess;

void trace(const char* name) {
  static const char* const path = std::getenv("KERNELGATE_SIM_TRACE");
  static FILE* const file = path == nullptr ? nullptr : std::fopen(path, "a");
  if (file == nullptr) return;
  std::fprintf(file, "%s\n", name);
  std::fflush(file);
}

cudaError_t injected_failure(const char* name) {
  static long calls = 0;
  const char* plan = std::getenv("KERNELGATE_SIM_FAIL");
  const size_t length = std::strlen(name);
  if (plan == nullptr || std::strncmp(plan, name, length) != 0 || plan[length] != ':') {
    return cudaSuccess;
  }
  char* rest = nullptr;
  if (++calls < std::strtol(plan + length + 1, &rest, 10)) return cudaSuccess;
  return static_cast<cudaError_t>(std::strtol(rest + 1, nullptr, 10));
}

}  // namespace

cudaError_t call(const char* name, const std::function<void()>& body) {
  const std::lock_guard lock(one_call_at_a_time);
  trace(name);
  try {
    require(sticky == cudaSuccess, sticky);
    const cudaError_t injected = injected_failure(name);
    require(injected == cudaSuccess, injected);
    body();
    return cudaSuccess;
  } catch (const Failure& failure) {
    return last = failure.status;
  }
}

void require(bool condition, cudaError_t otherwise) {
  if (!condition) throw Failure{otherwise};
}

void poison_process(cudaError_t fault) {
  sticky = fault;
  throw Failure{fault};
}

cudaError_t last_error(bool clear) {
  const cudaError_t status = sticky != cudaSuccess ? sticky : last;
  if (clear) last = cudaSuccess;
  return status;
}

}  // namespace sim
