// Carries requests and replies between the driver and a worker, apart from anything that a kernel
// prints.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/files.hpp"

namespace kg {

std::pair<Descriptor, Descriptor> socket_pair();

// Whole messages, with descriptors attached, over a Unix stream socket.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  int fd() const { return socket_.get(); }

  // False when the other end has gone.
  bool send(std::string_view message, std::span<const int> descriptors = {}) const;
  // Waits for more bytes. False when the other end has gone.
  bool receive_some();
  // The next message, once it has all arrived. Throws Error on an absurd length.
  std::optional<std::string> take_message();
  std::vector<Descriptor> take_descriptors() { return std::exchange(descriptors_, {}); }

 private:
  Descriptor socket_;
  std::string received_;
  std::vector<Descriptor> descriptors_;
};

}  // namespace kg
