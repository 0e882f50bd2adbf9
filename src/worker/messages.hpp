// Defines what the driver and a worker say to each other. Each request gets one reply. `fields`
// lists what is sent.
#pragma once

#include <algorithm>
#include <optional>
#include <tuple>
#include <variant>

#include "base/params.hpp"
#include "device/device.hpp"
#include "model/finding.hpp"
#include "tensor/layout.hpp"
#include "worker/process_state.hpp"

namespace kg {

// A page-aligned part of an arena that holds one tensor. The rest of the arena is unreadable.
struct BufferRef {
  std::string name;
  int32_t arena = 0;
  int64_t offset = 0;
  int64_t bytes = 0;
  Extent data;                  // from its first element to its last
  std::vector<Extent> extents;  // the parts in use: all of it, unless its strides are sparse
  bool read_only = false;
  bool host_only = false;  // a place for snapshots, which no kernel sees

  auto fields() {
    return std::tie(name, arena, offset, bytes, data, extents, read_only, host_only);
  }
};

// The unreadable stretch on each side of a buffer: wide enough for a stride taken once too often.
constexpr int64_t guard_bytes(int64_t buffer_bytes) {
  return std::clamp<int64_t>(buffer_bytes, 256 << 10, 1 << 30);
}

struct TensorRef {
  std::string name;
  std::string role;  // "input", "output" or "inout"
  Layout layout;
  int32_t buffer = 0;
  bool constant = false;  // its bytes stay as they are until the next binding

  auto fields() {
    return std::tie(name, role, layout.dtype, layout.shape, layout.strides, buffer, constant);
  }
};

// Between two buffers laid out alike.
struct BufferCopy {
  int32_t from = 0;
  int32_t to = 0;

  auto fields() { return std::tie(from, to); }
};

// The tensors of one call.
struct FrameRef {
  std::vector<TensorRef> tensors;
  std::vector<int32_t> results;       // the buffers that hold what the call computes
  std::vector<BufferCopy> restores;   // before each timed call, for what it changes in place
  std::vector<BufferCopy> snapshots;  // of its results, when it is the frame to be checked

  auto fields() { return std::tie(tensors, results, restores, snapshots); }
};

// Opens the device and loads a kernel, or another one from the same target.
struct LoadRequest {
  std::string device;
  std::string target;  // empty to describe the device alone
  std::string symbol;
  std::vector<std::string> command;  // as in Loadable

  auto fields() { return std::tie(device, target, symbol, command); }
};

// Starts a case and prepares the kernel. The arenas' descriptors travel with it. With no buffers,
// it prepares again on the same memory.
struct BindRequest {
  Params params;
  int32_t threads = 1;
  std::vector<int64_t> arena_bytes;
  std::vector<BufferRef> buffers;
  std::vector<FrameRef> frames;
  std::vector<std::string> watched;  // params, of which replies list those that are still unread
  uint64_t shuffle = 0;              // unless 0, the seed by which the worker moves its own memory
  bool renews_pages = false;         // it gets new ones for what earlier bindings have left too
  bool measures_memory = false;      // up to the first audit
  bool is_exact = false;             // memory ends where tensors and workspaces do, for a sanitizer

  auto fields() {
    return std::tie(params, threads, arena_bytes, buffers, frames, watched, shuffle, renews_pages,
                    measures_memory, is_exact);
  }
};

// One call on frame 0, on whatever earlier ones have left in the device's memory.
struct CallRequest {
  std::optional<Params> params;  // all of them, from now on
  uint8_t dirt = 0;              // what the workspace holds
  std::string clock = "wall";    // any other also looks for work outside the call's stream
  bool timed = false;
  bool cold = false;
  std::vector<int32_t> uploads;      // buffers that go to the device before the call
  std::vector<int32_t> downloads;    // and those that come back after it
  std::vector<int32_t> late_inputs;  // see MeasureOptions
  bool audit = false;  // of peak memory, and of read-only buffers that a device cannot protect
  bool wants_state = false;
  std::optional<int32_t> rounding;           // a mode of <cfenv>, for this call alone
  std::optional<int32_t> allocation_poison;  // what it allocates is guarded, and holds this byte

  auto fields() {
    return std::tie(params, dirt, clock, timed, cold, uploads, downloads, late_inputs, audit,
                    wants_state, rounding, allocation_poison);
  }
};

// One timing sample: `calls` calls on consecutive frames, wrapping round within a ring.
struct SampleRequest {
  int64_t ring_start = 0;  // the frames below count from this one
  int64_t ring_frames = 1;
  int64_t first_frame = 0;
  int64_t calls = 1;
  int64_t checked_frame = 0;
  uint8_t poison = 0;
  bool inputs_changed = false;
  std::string clock;
  bool cold = false;

  auto fields() {
    return std::tie(ring_start, ring_frames, first_frame, calls, checked_frame, poison,
                    inputs_changed, clock, cold);
  }
};

struct ReleaseRequest {
  auto fields() { return std::tie(); }
};

using Request = std::variant<LoadRequest, BindRequest, CallRequest, SampleRequest, ReleaseRequest>;

// A worker holds a kernel for each role. It has several only on a card that admits one process.
struct AddressedRequest {
  std::string role;
  Request request;

  auto fields() { return std::tie(role, request); }
};

// As in host.h.
enum class Affinity : uint8_t { any, host_only, prefers_cuda };

struct Reply {
  std::optional<FindingKind> failure;
  bool unsupported = false;  // the kernel said so, or the machine has no such device
  bool spoiled = false;      // the worker is dead, or must be replaced
  bool accident = false;     // the failure is a slip in the kernel's code, and no refusal
  std::string message;
  double seconds = 0;
  bool throttled = false;
  bool unheld = false;     // see Measurement
  bool unchecked = false;  // the checked call's result was gone before it could be collected
  bool threaded = false;   // other threads worked during the call
  std::optional<int64_t> peak_bytes;  // from a case's first call, and from an audit
  int64_t inherited_bytes = 0;        // from a binding: what earlier ones have left in the worker
  uint64_t fingerprint = 0;           // of the results, the moment that the call returned
  std::map<std::string, std::string> notes;
  Params device;
  std::vector<std::string> sources;
  std::string framework;
  Affinity affinity = Affinity::any;
  std::vector<std::string> loaded;  // files that no earlier reply has named
  bool unloaded_unseen = false;     // a library has come and gone, and is not among them

  std::vector<std::string> unread;
  std::optional<ProcessState> state;  // after the first load, after a release, and on request

  bool ok() const { return !failure && !unsupported; }
  auto fields() {
    return std::tie(failure, unsupported, spoiled, message, seconds, throttled, unchecked, threaded,
                    peak_bytes, fingerprint, notes, device, sources, loaded, unloaded_unseen,
                    accident, unread, state, framework, inherited_bytes, affinity, unheld);
  }
};

// What a dying worker leaves in memory that it shares with the driver. Python adds its own
// traceback to the file behind that.
struct LastWords {
  FindingKind kind;
  char text[1023];
  // A line for each frame, innermost first: its offset in hexadecimal, a space and its library.
  // A line that ends with a colon starts another stack.
  char stacks[15 << 10];
};

// Bytes that the driver has put into an arena.
struct Patch {
  int32_t arena = 0;
  int64_t offset = 0;
  std::string bytes;

  auto fields() { return std::tie(arena, offset, bytes); }
};

struct ReplayStep {
  std::vector<Patch> patches;  // since the step before
  Request request;

  auto fields() { return std::tie(patches, request); }
};

// Requests that a worker serves from a file, with no driver, so that any tool can run it.
struct Replay {
  std::vector<int64_t> arena_bytes;
  std::vector<ReplayStep> steps;
  bool is_known_to_fail = false;

  auto fields() { return std::tie(arena_bytes, steps, is_known_to_fail); }
};

// Names that file.
constexpr const char* replay_variable = "KERNELGATE_REPLAY";

// The descriptors that a worker starts with.
constexpr int worker_socket_fd = 3;
constexpr int worker_last_words_fd = 4;

// Adds a few spread-out bytes of a buffer to a hash. Cheap enough to take before a late thread
// runs.
uint64_t add_to_fingerprint(uint64_t hash, const std::byte* memory, const BufferRef& buffer);

std::string serialize(AddressedRequest request);
std::string serialize(Reply reply);
std::string serialize(Replay replay);
// These throw Error on malformed bytes.
AddressedRequest parse_request(std::string_view bytes);
Reply parse_reply(std::string_view bytes);
Replay parse_replay(std::string_view bytes);

}  // namespace kg
