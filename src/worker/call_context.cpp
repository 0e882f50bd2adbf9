#include "worker/call_context.hpp"

#include <fmt/format.h>

#include <array>

#include "base/text.hpp"

namespace kg {
namespace {

constexpr size_t max_note_bytes = 1 << 20;
constexpr size_t max_notes = 1024;

std::string bounded(const char* text) {
  return text == nullptr ? "" : std::string(std::string_view(text).substr(0, max_note_bytes));
}

}  // namespace

CallContext::CallContext(Device& device, const Buffers& buffers, std::vector<FrameRef> frames,
                         int32_t threads, bool is_exact)
    : workspace(device, is_exact), frames_(frames.size()), current_(frames_.data()) {
  for (size_t i = 0; i < frames.size(); ++i) {
    Frame& frame = frames_[i];
    frame.ref = std::move(frames[i]);
    for (TensorRef& tensor : frame.ref.tensors) {
      Layout& layout = tensor.layout;
      const DTypeInfo& type = info(layout.dtype);
      frame.tensors.push_back({buffers.data(tensor.buffer).data(),
                               {device.dlpack_type(), 0},
                               static_cast<int32_t>(layout.rank()),
                               {type.dlpack_code, static_cast<uint8_t>(type.bits), 1},
                               layout.shape.data(),
                               layout.strides.data(),
                               0});
    }
    frame.call = {KG_ABI_VERSION,  sizeof(kg_call), find_tensor, find_number,
                  find_text,       take_workspace,  take_note,   take_failure,
                  device.stream(), nullptr,         threads};
  }
}

CallContext::~CallContext() {
  if (active_ == this) active_ = nullptr;
}

void CallContext::set_state(void* state) {
  for (Frame& frame : frames_) frame.call.state = state;
}

const char* CallContext::description() {
  std::string& text = active_->description_;
  text.clear();
  for (const TensorRef& tensor : active_->current_->ref.tensors) {
    text += fmt::format("tensor {} {}\n", tensor.role, tensor.name);
    if (tensor.constant) text += fmt::format("constant {}\n", tensor.name);
  }
  constexpr std::array type_names{"bool", "int", "float", "text"};  // in the order of Value
  for (const auto& [name, value] : active_->params_)
    text += fmt::format("{} {}\n", type_names[value.index()], name);
  return text.c_str();
}

const kg_tensor* CallContext::find_tensor(const kg_call* /*call*/, const char* name) {
  const Frame& frame = *active_->current_;
  const std::string_view wanted = name;
  for (size_t i = 0; i < frame.tensors.size(); ++i) {
    if (frame.ref.tensors[i].name == wanted) return &frame.tensors[i];
  }
  if (active_->takes_notes) active_->note_missing(wanted);
  return nullptr;
}

void CallContext::note_missing(std::string_view name) {
  constexpr size_t most_named = 8;
  const std::lock_guard lock(mutex_);
  const std::string quoted = fmt::format("\"{:.80}\"", name);
  if (missing_.size() == most_named || std::ranges::count(missing_, quoted) > 0) return;
  missing_.push_back(quoted);
  std::vector<std::string> names;
  names.reserve(current_->ref.tensors.size());
  for (const TensorRef& tensor : current_->ref.tensors) names.push_back(tensor.name);
  missing_text_ =
      fmt::format("asked for the tensor{} {}, which the case does not have; it has {}",
                  missing_.size() > 1 ? "s" : "", join(missing_, ", "), join(names, ", "));
}

Params::const_iterator CallContext::look_up(std::string_view name) {
  if (active_->takes_notes) {
    const std::lock_guard lock(active_->mutex_);
    std::erase(active_->unread, name);
  }
  return active_->params_.find(name);
}

double CallContext::find_number(const kg_call* /*call*/, const char* name, double fallback) {
  const auto found = look_up(name);
  if (found == active_->params_.end()) return fallback;
  return std::visit(
      [fallback]<typename T>(const T& value) {
        if constexpr (std::is_arithmetic_v<T>) return static_cast<double>(value);
        return fallback;
      },
      found->second);
}

const char* CallContext::find_text(const kg_call* /*call*/, const char* name,
                                   const char* fallback) {
  const auto found = look_up(name);
  const auto* text =
      found == active_->params_.end() ? nullptr : std::get_if<std::string>(&found->second);
  return text != nullptr ? text->c_str() : fallback;
}

void* CallContext::take_workspace(const kg_call* /*call*/, size_t bytes) {
  const std::lock_guard lock(active_->mutex_);
  std::byte* memory = nullptr;
  try {
    memory = active_->workspace.take(bytes);
  } catch (const DeviceError& error) {  // it cannot cross the kernel's C frames
    active_->message = error.what();
    return nullptr;
  }
  if (memory == nullptr) active_->refused_bytes = bytes;
  return memory;
}

void CallContext::take_note(const kg_call* /*call*/, const char* key, const char* json) {
  if (!active_->takes_notes) return;
  const std::lock_guard lock(active_->mutex_);
  if (active_->notes.size() < max_notes) active_->notes[bounded(key)] = bounded(json);
}

int CallContext::take_failure(const kg_call* /*call*/, const char* message) {
  const std::lock_guard lock(active_->mutex_);
  active_->message = bounded(message);
  return 1;
}

}  // namespace kg
