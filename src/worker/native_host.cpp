#include "worker/native_host.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cerrno>
#include <new>

#include "worker/loadable.hpp"

namespace kg {
namespace {

struct {
  int (*call)(const kg_call*) = nullptr;
  int (*prepare)(const kg_call*, void**) = nullptr;
  void (*release)(void*) = nullptr;
} kernel;

template <typename Function>
void find(void* library, const std::string& name, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(library, name.c_str()));
}

const char* load(const char* target, const char* symbol) {
  void* library = ::dlopen(target, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return ::dlerror();
  const std::string name = symbol;
  find(library, name, kernel.call);
  find(library, name + "_prepare", kernel.prepare);
  find(library, name + "_release", kernel.release);
  if (kernel.call != nullptr) return nullptr;
  const link_map* loaded = nullptr;
  ::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  static std::string message;
  message = std::string(no_symbol_lead) + loaded->l_name;
  return message.c_str();
}

template <typename Body>
int catching(const kg_call* call, Body body) {
  try {
    const int status = body();
    const bool failed = status != KG_OK && status != KG_UNSUPPORTED;
    // A kernel that gives up after a failed malloc has run out of memory, whatever it says.
    return failed && errno == ENOMEM ? KG_HOST_OUT_OF_MEMORY : status;
  } catch (const std::bad_alloc&) {
    call->fail(call, "threw std::bad_alloc");
    return KG_HOST_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    return call->fail(call, (std::string("threw an exception: ") + error.what()).c_str());
  }
}

int prepare(const kg_call* call, void** state) {
  return catching(call,
                  [&] { return kernel.prepare != nullptr ? kernel.prepare(call, state) : KG_OK; });
}

int call_kernel(const kg_call* call) {
  return catching(call, [&] { return kernel.call(call); });
}

void release(void* state) {
  if (kernel.release != nullptr) kernel.release(state);
}

}  // namespace

const kg_host& native_host() {
  static const kg_host host{
      .load = load, .prepare = prepare, .call = call_kernel, .release = release};
  return host;
}

}  // namespace kg
