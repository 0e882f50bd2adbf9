#include "resolve/elf.hpp"

#include <elf.h>
#include <fmt/ranges.h>

#include <cstring>
#include <fstream>
#include <stdexcept>

#include "base/sha256.hpp"

namespace kg {
namespace {

// These throw std::out_of_range where the file is cut short or its offsets lie.
template <typename T>
std::vector<T> records(std::string_view bytes, size_t count) {
  if (count > bytes.size() / sizeof(T)) throw std::out_of_range("ELF table");
  std::vector<T> table(count);
  bytes.copy(reinterpret_cast<char*>(table.data()), count * sizeof(T));
  return table;
}

template <typename T>
std::vector<T> records(std::string_view bytes) {
  return records<T>(bytes, bytes.size() / sizeof(T));
}

std::string text_at(std::string_view strings, size_t offset) {
  const std::string_view rest = strings.substr(offset);
  return std::string(rest.substr(0, rest.find('\0')));
}

void add_symbols(Sha256& hash, std::string_view table, std::string_view strings) {
  for (const Elf64_Sym& symbol : records<Elf64_Sym>(table)) {
    const std::string name = text_at(strings, symbol.st_name);
    hash.add(name.c_str(), name.size() + 1);
    hash.add(&symbol.st_value, sizeof symbol.st_value);
  }
}

void read_dynamic(SharedObject& object, std::string_view table, std::string_view strings) {
  for (const Elf64_Dyn& entry : records<Elf64_Dyn>(table)) {
    if (entry.d_tag == DT_NEEDED) object.needed.push_back(text_at(strings, entry.d_un.d_val));
    if (entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH) {
      object.run_path = text_at(strings, entry.d_un.d_val);
    }
  }
}

SharedObject take_apart(std::string_view file) {
  const Elf64_Ehdr header = records<Elf64_Ehdr>(file, 1)[0];
  if (!file.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_shnum == 0) {
    throw std::out_of_range("ELF header");
  }
  const auto sections = records<Elf64_Shdr>(file.substr(header.e_shoff), header.e_shnum);
  const auto content = [&](const Elf64_Shdr& section) {
    return file.substr(section.sh_offset, section.sh_size);
  };
  SharedObject object;
  Sha256 hash;
  for (const Elf64_Shdr& section : sections) {
    if ((section.sh_flags & SHF_ALLOC) == 0) continue;
    if (section.sh_type == SHT_PROGBITS || section.sh_type == SHT_RELA) {
      hash.add(content(section).data(), content(section).size());
    } else if (section.sh_type == SHT_DYNSYM) {
      add_symbols(hash, content(section), content(sections.at(section.sh_link)));
    } else if (section.sh_type == SHT_DYNAMIC) {
      read_dynamic(object, content(section), content(sections.at(section.sh_link)));
    }
  }
  object.code_sha256 = hash.hex();
  return object;
}

std::string find_build_id(std::string_view start) {
  const Elf64_Ehdr header = records<Elf64_Ehdr>(start, 1)[0];
  if (!start.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64) return "";
  for (const auto& segment : records<Elf64_Phdr>(start.substr(header.e_phoff), header.e_phnum)) {
    if (segment.p_type != PT_NOTE || segment.p_offset >= start.size()) continue;
    const auto padded = [](size_t bytes) { return (bytes + 3) / 4 * 4; };
    for (std::string_view notes = start.substr(segment.p_offset, segment.p_filesz);
         !notes.empty();) {
      const Elf64_Nhdr note = records<Elf64_Nhdr>(notes, 1)[0];
      const bool is_id =
          note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU");
      notes = notes.substr(sizeof note + padded(note.n_namesz));
      if (is_id)
        return fmt::format("{:02x}", fmt::join(records<uint8_t>(notes, note.n_descsz), ""));
      notes = notes.substr(padded(note.n_descsz));
    }
  }
  return "";
}

}  // namespace

std::string build_id_of(const Path& file) {
  std::string start(1 << 16, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  try {
    return find_build_id(start);
  } catch (const std::out_of_range&) {
    return "";
  }
}

SharedObject read_shared_object(const Path& file) {
  const std::string bytes = read_file(file);
  try {
    return take_apart(bytes);
  } catch (const std::out_of_range&) {
    return {sha256(bytes)};
  }
}

}  // namespace kg
