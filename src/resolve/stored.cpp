#include "base/sha256.hpp"
#include "resolve/kind.hpp"

namespace kg {

ResolvedKernel resolve_stored(const KernelRequest& request) {
  if (!std::filesystem::exists(request.file)) throw KernelAbsent{request.file};
  ResolvedKernel kernel;
  kernel.loadable.target = request.file;
  kernel.loadable.command = {resource_folder() / "kernelgate-stored"};
  kernel.record.sha256 = sha256_of_file(request.file);
  return kernel;
}

}  // namespace kg
