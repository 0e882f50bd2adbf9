#include "tensor/tensor_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tensor/stored_tensor.hpp"

namespace kg {
namespace {

// A whole file as private pages, which are read only when touched.
class MappedFile {
 public:
  explicit MappedFile(const Path& path) {
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    if (file.get() < 0 || ::fstat(file.get(), &status) != 0) throw system_error(path.string());
    if (!S_ISREG(status.st_mode)) throw Error("{}: not a regular file", path.string());
    if (status.st_size == 0) throw Error("{}: the file is empty", path.string());
    size_ = static_cast<size_t>(status.st_size);
    void* start =
        ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
    if (start == MAP_FAILED) throw system_error(path.string());
    pages_ = {start, [size = size_](void* pages) { ::munmap(pages, size); }};
  }

  std::string_view bytes() const { return {static_cast<const char*>(pages_.get()), size_}; }

  Tensor tensor(const StoredTensor& stored) const {
    std::byte* start = static_cast<std::byte*>(pages_.get()) + stored.offset;
    if (stored.is_unpacked) {
      const Tensor flat = Tensor::allocate(stored.layout.dtype, {stored.layout.count()});
      flat.write_codes(0, flat.count(), start);
      return flat.viewed_as(stored.layout);
    }
    const int64_t width = code_bytes(part_type(stored.layout.dtype));
    if (!stored.big_endian && stored.offset % width == 0) return {stored.layout, start, pages_};

    const Tensor owned = Tensor::allocate(stored.layout.dtype, stored.layout.shape);
    const int64_t size = stored.layout.bytes();
    std::copy_n(start, size, owned.data);
    for (int64_t at = 0; stored.big_endian && at < size; at += width) {
      std::reverse(owned.data + at, owned.data + at + width);
    }
    return owned.viewed_as(stored.layout);
  }

 private:
  std::shared_ptr<void> pages_;
  size_t size_ = 0;
};

template <typename Read>
auto naming(const Path& path, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

void refuse_unsupported(const SafetensorsHeader& header, const std::string& key) {
  if (const auto found = header.unsupported.find(key); found != header.unsupported.end()) {
    throw Error("the tensor \"{}\" has the dtype {}, which is not supported", key, found->second);
  }
}

StoredTensor choose(const SafetensorsHeader& header, std::string key) {
  std::vector<std::string> keys;
  keys.reserve(header.tensors.size() + header.unsupported.size());
  for (const auto& entry : header.tensors) keys.push_back(entry.first);
  for (const auto& entry : header.unsupported) keys.push_back(entry.first);
  if (keys.empty()) throw Error("it holds no tensor");
  if (key.empty() && keys.size() > 1) {
    throw Error("it holds {} tensors; name one after a colon, such as :{}", keys.size(), keys[0]);
  }
  if (key.empty()) key = keys[0];
  refuse_unsupported(header, key);
  if (const auto found = header.tensors.find(key); found != header.tensors.end()) {
    return found->second;
  }
  throw Error("it has no tensor \"{}\"; did you mean \"{}\"?", key, nearest(key, keys));
}

// Checkpoints keep packed codes and exponents in unsigned bytes, along the last axis.
StoredTensor as_codes(StoredTensor stored, std::optional<DType> wanted) {
  if (stored.layout.dtype != DType::u8 || !wanted ||
      !(is_packed(*wanted) || wanted == DType::f8e8m0))
    return stored;
  Shape shape = stored.layout.shape;
  if (shape.empty() || !stored.layout.is_row_major() || shape.back() * 8 % bits_of(*wanted) != 0)
    throw Error("its rows of bytes are not whole rows of {}", name_of(*wanted));
  shape.back() = shape.back() * 8 / bits_of(*wanted);
  return {Layout::dense(*wanted, shape), stored.offset};
}

StoredTensor find_stored(const TensorFile& file, std::string_view bytes) {
  return naming(file.path, [&] {
    if (bytes.starts_with("PK\x03\x04")) {
      throw Error("it is a zip archive, as .npz and .pt files are; save it as .npy or safetensors");
    }
    if (!is_npy(bytes)) return as_codes(choose(parse_safetensors(bytes), file.key), file.raw_dtype);
    if (!file.key.empty()) throw Error("a .npy file has no keys, but got \"{}\"", file.key);
    return as_codes(parse_npy(bytes, file.raw_dtype), file.raw_dtype);
  });
}

}  // namespace

Layout inspect(const TensorFile& file) {
  return find_stored(file, MappedFile(file.path).bytes()).layout;
}

Tensor load(const TensorFile& file) {
  const MappedFile mapped(file.path);
  return mapped.tensor(find_stored(file, mapped.bytes()));
}

Safetensors load_safetensors(const Path& path) {
  const MappedFile mapped(path);
  return naming(path, [&] {
    const SafetensorsHeader header = parse_safetensors(mapped.bytes());
    for (const auto& entry : header.unsupported) refuse_unsupported(header, entry.first);
    Safetensors content{{}, header.metadata};
    for (const auto& [key, stored] : header.tensors) content.tensors[key] = mapped.tensor(stored);
    return content;
  });
}

std::string to_safetensors(const Safetensors& content) {
  SafetensorsHeader header{.metadata = content.metadata};
  size_t data_bytes = 0;
  // The widest go first, which aligns every tensor although the format allows no gaps.
  for (const int64_t width : {16, 8, 4, 2, 1}) {
    for (const auto& [key, tensor] : content.tensors) {
      if (code_bytes(tensor.dtype()) != width) continue;
      header.tensors[key] = {Layout::dense(tensor.dtype(), tensor.shape()), data_bytes};
      data_bytes += static_cast<size_t>(tensor.layout.bytes());
    }
  }
  std::string file = format_safetensors(header);
  const size_t data_start = file.size();
  file.resize(data_start + data_bytes);
  for (const auto& [key, stored] : header.tensors) {
    auto* start = reinterpret_cast<std::byte*>(file.data() + data_start + stored.offset);
    copy(content.tensors.at(key), {stored.layout, start, nullptr});
  }
  return file;
}

}  // namespace kg
