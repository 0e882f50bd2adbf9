#include "worker/symbols.hpp"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "base/text.hpp"

namespace kg {
namespace {

template <typename T>
T read_at(std::ifstream& file, uint64_t offset) {
  T value{};
  file.seekg(static_cast<std::streamoff>(offset))
      .read(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace

std::vector<std::string> exported_functions(const Path& library) {
  std::ifstream file(library, std::ios::binary);
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  const auto section = [&](uint64_t index) {
    return read_at<Elf64_Shdr>(file, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  std::vector<std::string> names;
  for (uint64_t index = 0; index < header.e_shnum && file; ++index) {
    const Elf64_Shdr symbols = section(index);
    if (symbols.sh_type != SHT_DYNSYM) continue;
    const uint64_t strings = section(symbols.sh_link).sh_offset;
    for (uint64_t at = 0; at < symbols.sh_size && file; at += sizeof(Elf64_Sym)) {
      const auto symbol = read_at<Elf64_Sym>(file, symbols.sh_offset + at);
      if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC ||
          ELF64_ST_BIND(symbol.st_info) != STB_GLOBAL)
        continue;
      std::getline(file.seekg(static_cast<std::streamoff>(strings + symbol.st_name)),
                   names.emplace_back(), '\0');
    }
  }
  std::ranges::sort(names);
  return names;
}

std::string missing_symbol_message(const Path& library, const std::string& symbol) {
  constexpr size_t most_listed = 60;
  std::vector<std::string> names = exported_functions(library);
  const std::string mangled = fmt::format("_Z{}{}", symbol.size(), symbol);
  std::string message = fmt::format("no symbol \"{}\"", symbol);
  if (std::ranges::any_of(names,
                          [&](const std::string& name) { return name.starts_with(mangled); })) {
    message += "; a C++ function has that name, so declare it extern \"C\" or KG_EXPORT";
  }
  std::erase_if(names, [](const std::string& name) { return name.starts_with('_'); });
  if (names.empty()) return message + "; it exports no C function";
  const size_t listed = std::min(names.size(), most_listed);
  return fmt::format("{}; the nearest is \"{}\". It exports: {}{}", message, nearest(symbol, names),
                     join(std::span(names).first(listed), ", "),
                     listed < names.size() ? ", ..." : "");
}

}  // namespace kg
