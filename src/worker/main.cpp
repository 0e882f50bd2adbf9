// The worker for kernels in shared libraries.
#include <dlfcn.h>

#include "worker/loaded_libraries.hpp"
#include "worker/native_host.hpp"

// Stands in for the C library's, so that a library that a call opens and closes is still recorded.
extern "C" __attribute__((visibility("default"))) int dlclose(void* library) noexcept {
  static const auto close = reinterpret_cast<int (*)(void*)>(::dlsym(RTLD_NEXT, "dlclose"));
  return kg::close_noted_library(close, library);
}

int main() { return kg_serve(&kg::native_host()); }
