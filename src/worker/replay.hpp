// Makes a worker serve recorded requests from a file, for `debug`.
#pragma once

#include <functional>
#include <span>

#include "base/files.hpp"
#include "worker/messages.hpp"

namespace kg {

using Answer = std::function<Reply(AddressedRequest, std::span<const Descriptor> arenas)>;

// Stands in for the driver, with the Replay in this file. Gives the process's exit status.
int replay(const Path& file, const Answer& answer);

}  // namespace kg
