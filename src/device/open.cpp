#include <dlfcn.h>

#include "base/files.hpp"
#include "base/process.hpp"
#include "device/cpu.hpp"

namespace kg {

std::unique_ptr<Device> open_device(const std::string& name) {
  if (name == "cpu") return open_cpu();
  // A plug-in, so that nothing else needs CUDA to build or to start.
  Path plugin = variable("KERNELGATE_CUDA_BACKEND");
  if (plugin.empty()) plugin = resource_folder() / "device_cuda.so";
  if (!std::filesystem::exists(plugin)) {
    throw DeviceUnavailable("this kernelgate was built without the CUDA Toolkit");
  }
  void* library = ::dlopen(plugin.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* open = library != nullptr ? ::dlsym(library, "kg_open_cuda_device") : nullptr;
  if (open == nullptr) throw DeviceUnavailable(::dlerror());
  const size_t colon = name.find(':');
  const int index = colon == std::string::npos ? 0 : std::stoi(name.substr(colon + 1));
  return std::unique_ptr<Device>(reinterpret_cast<Device* (*)(int)>(open)(index));
}

}  // namespace kg
