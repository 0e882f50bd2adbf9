#include "worker/channel.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.hpp"

namespace kg {
namespace {

constexpr size_t max_descriptors = 4;
constexpr uint32_t max_message_bytes = 1U << 30;

// A message header with room for descriptors.
struct Envelope : msghdr {
  Envelope(char* data, size_t bytes) : msghdr{}, part{data, bytes} {
    msg_iov = &part;
    msg_iovlen = 1;
    msg_control = control.data();
  }

  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(max_descriptors * sizeof(int))> control{};
};

}  // namespace

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw system_error("cannot create a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

bool Channel::send(std::string_view message, std::span<const int> descriptors) const {
  const auto length = static_cast<uint32_t>(message.size());
  std::string framed(reinterpret_cast<const char*>(&length), sizeof length);
  framed += message;
  for (size_t sent = 0; sent < framed.size();) {
    Envelope envelope(framed.data() + sent, framed.size() - sent);
    if (sent == 0 && !descriptors.empty()) {
      envelope.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
      cmsghdr* header = CMSG_FIRSTHDR(&envelope);
      header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
      header->cmsg_level = SOL_SOCKET;
      header->cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
    }
    const ssize_t count = ::sendmsg(fd(), &envelope, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    sent += std::max<ssize_t>(count, 0);
  }
  return true;
}

bool Channel::receive_some() {
  std::array<char, 16384> block;
  Envelope envelope(block.data(), block.size());
  envelope.msg_controllen = envelope.control.size();
  const ssize_t count = ::recvmsg(fd(), &envelope, MSG_CMSG_CLOEXEC);
  if (count <= 0) return count < 0 && errno == EINTR;
  received_.append(block.data(), count);
  if (const cmsghdr* header = CMSG_FIRSTHDR(&envelope)) {
    for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
      int descriptor = -1;
      std::memcpy(&descriptor, CMSG_DATA(header) + at, sizeof descriptor);
      descriptors_.emplace_back(descriptor);
    }
  }
  return true;
}

std::optional<std::string> Channel::take_message() {
  uint32_t length = 0;
  if (received_.size() < sizeof length) return std::nullopt;
  std::memcpy(&length, received_.data(), sizeof length);
  if (length > max_message_bytes) throw Error("a message of {} bytes", length);
  if (received_.size() < sizeof length + length) return std::nullopt;
  std::string message = received_.substr(sizeof length, length);
  received_.erase(0, sizeof length + length);
  return message;
}

}  // namespace kg
