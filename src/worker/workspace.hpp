// Hands out scratch memory that is dirty and guarded, so that a kernel which assumes zeros or
// writes past the end shows.
#pragma once

#include <optional>

#include "device/device.hpp"
#include "worker/faults.hpp"

namespace kg {

// The scratch that a kernel asks for. Its n-th request in each call gets the same block, so timed
// calls pay nothing for it.
class Workspace {
 public:
  // An exact one has no canaries, which would hide a stray read from a sanitizer.
  Workspace(Device& device, bool is_exact) : device_(device), margin_(is_exact ? 0 : most_margin) {}

  void start_call() { next_ = 0; }
  // Fills every block, and those handed out later, with this byte.
  void soil(uint8_t dirt);
  // The usual one is so large that a stray addition would not change it.
  void use_faint_canary(bool is_faint);
  // Null when memory has run out.
  std::byte* take(size_t bytes);
  // Says where the kernel wrote outside a block, if it did.
  std::optional<std::string> damage() const;

  // Whether a block also serves smaller requests, as when timed calls differ in size. It is then
  // no longer guarded at its very end.
  bool reuses_larger = false;

 private:
  static constexpr int64_t most_margin = 1024;
  static constexpr uint8_t usual_canary =
      0xFE;  // huge or NaN in every floating type, if it is read
  static constexpr uint8_t faint_canary = 0x02;  // tiny in every one

  struct Block {
    DeviceMemory memory;
    int64_t bytes = 0;
    std::unique_ptr<WatchedMemory> watch;
    std::shared_ptr<void> poison;
  };

  void write_canaries(const Block& block);

  Device& device_;
  int64_t margin_;  // canaries on each side
  std::vector<Block> blocks_;
  size_t next_ = 0;
  uint8_t dirt_ = 0xFF;
  uint8_t canary_ = usual_canary;
};

}  // namespace kg
