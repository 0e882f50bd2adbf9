/* It keeps nothing between calls, but a processor can learn its branches. */
#include <kernelgate/kernel.h>

static void quicksort(int32_t* values, int64_t count) {
  if (count < 2) return;
  const int32_t pivot = values[count / 2];
  int64_t left = 0;
  for (int64_t right = count - 1;; ++left, --right) {
    while (values[left] < pivot) ++left;
    while (values[right] > pivot) --right;
    if (left >= right) break;
    const int32_t held = values[left];
    values[left] = values[right];
    values[right] = held;
  }
  quicksort(values, left);
  quicksort(values + left, count - left);
}

KG_EXPORT int sort(const kg_call* call) {
  const kg_tensor* x = call->tensor(call, "x");
  quicksort(x->data, x->shape[0]);
  return KG_OK;
}
