/* y = a polynomial of x, computed `rounds` times over, so that 105 rounds are 5% slower than 100.
 * Built with -fopenmp, it runs on a pool of threads that spin while they wait. */
#include <kernelgate/kernel.h>

KG_EXPORT int workload(const kg_call* call) {
  const kg_tensor* input = call->tensor(call, "x");
  const volatile float* x = input->data;
  volatile float* y = call->tensor(call, "y")->data;
  const int64_t rounds = (int64_t)call->number(call, "rounds", 1);
#ifdef _OPENMP
#pragma omp parallel num_threads(call->threads)
#endif
  for (int64_t round = 0; round < rounds; ++round) {
#ifdef _OPENMP
#pragma omp for nowait
#endif
    for (int64_t i = 0; i < input->shape[0]; ++i) {
      const float value = x[i];
      y[i] = ((value + 1) * value + 2) * value + 3;
    }
  }
  return KG_OK;
}
