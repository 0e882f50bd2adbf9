#include <sys/socket.h>

#include <array>

#include "fuzz.hpp"
#include "worker/channel.hpp"
#include "worker/messages.hpp"

namespace kg {
namespace {

// Maps are sorted and lose repeated keys on the way in, so only the second round must be stable.
template <typename Parse>
void check_round_trip(std::string_view bytes, Parse parse) {
  std::string written;
  try {
    written = serialize(parse(bytes));
  } catch (const Error&) {
    return;
  }
  require(written.size() <= bytes.size());
  try {
    require(serialize(parse(written)) == written);
  } catch (const Error&) {
    require(false);
  }
}

void check_message(std::string_view bytes) {
  check_round_trip(bytes, parse_request);
  check_round_trip(bytes, parse_reply);
}

}  // namespace

// The input is one message, and then a stream of framed ones such as a corrupted worker may send.
void fuzz(std::string_view input) {
  check_message(input);

  std::array<int, 2> ends{};
  require(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  Channel driver{Descriptor(ends[0])};
  {
    const Descriptor worker(ends[1]);
    ::send(worker.get(), input.data(), input.size(), MSG_DONTWAIT);
  }
  while (driver.receive_some()) {
    while (const auto message = driver.take_message()) check_message(*message);
  }
}

}  // namespace kg
