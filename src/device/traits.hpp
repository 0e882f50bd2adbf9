// Holds the few facts about a device that code in the driver may depend on, so that it need not ask
// for one by name.
#pragma once

#include <cstdint>
#include <string_view>

namespace kg {

// What the driver, which opens no device, has to know of one.
struct DeviceTraits {
  // Kernels run on the host's cores and memory. Otherwise they are queued on a stream, which has a
  // clock of its own, and always run in parallel.
  bool is_host = true;
  int64_t margin = 0;  // the least slack around a tensor, where there are no guard pages
  int64_t sparse_reach = int64_t{1} << 32;  // the elements that a tensor with huge strides spans
};

constexpr std::string_view host_device = "cpu";

inline DeviceTraits traits_of(std::string_view device) {
  // A card has to allocate the whole span, so it only passes what a signed offset holds.
  return device == host_device ? DeviceTraits() : DeviceTraits{false, 64 << 10, int64_t{1} << 31};
}

}  // namespace kg
