// Stands in for libcuda: the few calls that the Python worker makes itself.
#include <cuda.h>
#include <cuda_runtime_api.h>

// The two APIs number their errors alike.
CUresult cuCtxSynchronize() { return static_cast<CUresult>(cudaDeviceSynchronize()); }

CUresult cuStreamSynchronize(CUstream stream) {
  return static_cast<CUresult>(cudaStreamSynchronize(stream));
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver passes addresses as integers
  const auto pointer = [](CUdeviceptr address) { return reinterpret_cast<void*>(address); };
  return static_cast<CUresult>(cudaMemcpy(pointer(to), pointer(from), bytes, cudaMemcpyDefault));
}
