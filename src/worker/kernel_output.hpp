// Relays what a kernel prints, in the driver, and keeps the end of it to quote if the worker dies.
#pragma once

#include <string>

#include "base/files.hpp"

namespace kg {

// What a worker prints. Each line goes to our standard error, behind a label.
class KernelOutput {
 public:
  KernelOutput() = default;
  explicit KernelOutput(Descriptor pipe);

  int fd() const { return pipe_.get(); }
  void start_request(std::string label);
  // Takes what has arrived. False once the pipe has closed.
  bool read();
  // Passes on a line that has no end yet.
  void flush();
  void mute() { forwarded_bytes_ = SIZE_MAX; }
  // The last of it, since the request began.
  const std::string& recent() const { return recent_; }

 private:
  void forward(std::string_view line);

  Descriptor pipe_;
  std::string label_;
  std::string unfinished_;
  std::string recent_;
  size_t forwarded_bytes_ = 0;
};

}  // namespace kg
