// Makes a worker cooperate with AddressSanitizer, if its runtime has been preloaded.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace kg {

// The first report then ends the worker, and becomes its last words.
void relay_sanitizer_reports();

// While the result lives, the sanitizer reports any access to the rest of the pages that hold
// this host memory.
std::shared_ptr<void> poison_around(std::span<std::byte> memory);

}  // namespace kg
