// Lets a dying worker write why and where it died into memory that the driver reads. Nothing here
// allocates, so a signal handler may call it.
#pragma once

#include <fmt/format.h>

#include <span>

#include "worker/messages.hpp"

namespace kg {

// Null unless it has been mapped.
inline LastWords* last_words = nullptr;

void map_last_words();

template <typename... Arguments>
void leave(FindingKind kind, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  last_words->kind = kind;
  *fmt::format_to_n(last_words->text, sizeof last_words->text - 1, format,
                    std::forward<Arguments>(arguments)...)
       .out = 0;
}

// The calling thread's, as far as it can be unwound.
void leave_own_stack();
// Another one, of return addresses. Its title ends with a colon.
void leave_stack(std::string_view title, std::span<void* const> addresses);

}  // namespace kg
