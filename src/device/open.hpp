// Opens a Device by name inside a worker, and loads the CUDA back end only when a case needs it.
#pragma once

#include "base/files.hpp"
#include "device/device.hpp"

namespace kg {

// A plug-in, so that nothing else needs CUDA to build or to start. The shipped CUDA kernels, which
// need the same runtime, lie beside it.
Path cuda_back_end();

// "cpu", or else the first card that this process can see. Throws DeviceUnavailable.
std::unique_ptr<Device> open_device(const std::string& name);

}  // namespace kg
