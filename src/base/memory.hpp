// Reads from /proc how much memory is free and how much a process holds, and formats sizes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kg {

constexpr int64_t round_up(int64_t value, int64_t step) { return (value + step - 1) / step * step; }

int64_t page_size();

// What this process could still use, by the machine's count and by its container's.
int64_t available_memory();

// The bytes on a line like "VmHWM:  120 kB" of a file in /proc; 0 when there is none.
int64_t kilobyte_field(std::string_view content, std::string_view name);

// Resident bytes that no file or other process shares, from the content of /proc/PID/statm.
int64_t private_bytes_in(const std::string& statm);

std::string format_bytes(double bytes);  // "1.5 GiB"

}  // namespace kg
