#include "device/open.hpp"

#include <dlfcn.h>

#include "base/process.hpp"
#include "device/cpu.hpp"

namespace kg {

Path cuda_back_end() {
  const Path given = variable("KERNELGATE_CUDA_BACKEND");
  return given.empty() ? resource_folder() / "device_cuda.so" : std::filesystem::absolute(given);
}

std::unique_ptr<Device> open_device(const std::string& name) {
  if (name == "cpu") return open_cpu();
  const Path plugin = cuda_back_end();
  if (!std::filesystem::exists(plugin)) {
    throw DeviceUnavailable("this kernelgate was built without the CUDA Toolkit: there is no " +
                            plugin.string());
  }
  void* library = ::dlopen(plugin.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* open = library != nullptr ? ::dlsym(library, "kg_open_cuda_device") : nullptr;
  if (open == nullptr) throw DeviceUnavailable(::dlerror());
  return std::unique_ptr<Device>(reinterpret_cast<Device* (*)()>(open)());
}

}  // namespace kg
