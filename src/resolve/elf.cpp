#include "resolve/elf.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <gelf.h>

#include <algorithm>
#include <memory>

#include "base/sha256.hpp"
#include "base/text.hpp"

namespace kg {
namespace {

// A file that is not ELF, or is cut short, has no sections.
class ElfFile {
 public:
  explicit ElfFile(const Path& path) : file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    ::elf_version(EV_CURRENT);
    elf_.reset(::elf_begin(file_.get(), ELF_C_READ, nullptr));
  }

  // Those that are loaded with it. Only what `visit` asks for is read.
  void for_each_section(const auto& visit) const {
    GElf_Shdr header;
    for (Elf_Scn* next = nullptr; (next = ::elf_nextscn(elf_.get(), next)) != nullptr;) {
      if (::gelf_getshdr(next, &header) != nullptr && (header.sh_flags & SHF_ALLOC) != 0)
        visit(header, next);
    }
  }

  std::string text(const GElf_Shdr& user, size_t offset) const {
    const char* found = ::elf_strptr(elf_.get(), user.sh_link, offset);
    return found != nullptr ? found : "";
  }

 private:
  Descriptor file_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, ::elf_end};
};

}  // namespace

std::string build_id_of(const Path& file) {
  std::string id;
  ElfFile(file).for_each_section([&](const GElf_Shdr& header, Elf_Scn* section) {
    Elf_Data* notes = header.sh_type == SHT_NOTE ? ::elf_getdata(section, nullptr) : nullptr;
    GElf_Nhdr note;
    for (size_t at = 0, name = 0, value = 0;
         (at = ::gelf_getnote(notes, at, &note, &name, &value)) > 0;) {
      const auto* bytes = static_cast<const uint8_t*>(notes->d_buf);
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
          std::equal(bytes + name, bytes + name + 4, "GNU"))
        id = fmt::format("{:02x}", fmt::join(std::span(bytes + value, note.n_descsz), ""));
    }
  });
  return id;
}

SharedObject read_shared_object(const Path& file) {
  const ElfFile elf(file);
  SharedObject object;
  Sha256 hash;
  bool has_code = false;
  elf.for_each_section([&](const GElf_Shdr& header, Elf_Scn* section) {
    if (header.sh_type == SHT_PROGBITS || header.sh_type == SHT_RELA) {
      if (const Elf_Data* data = ::elf_rawdata(section, nullptr))
        hash.add(data->d_buf, data->d_size);
      has_code = true;
    } else if (header.sh_type == SHT_DYNSYM) {
      GElf_Sym symbol;
      for (int i = 0; ::gelf_getsym(::elf_getdata(section, nullptr), i, &symbol) != nullptr; ++i) {
        const std::string name = elf.text(header, symbol.st_name);
        hash.add(name.c_str(), name.size() + 1);
        hash.add(&symbol.st_value, sizeof symbol.st_value);
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_info == GELF_ST_INFO(STB_GLOBAL, STT_FUNC))
          object.functions.push_back(name);
        if (symbol.st_shndx == SHN_UNDEF && name == "__asan_init")
          object.calls_address_sanitizer = true;
        if (GELF_ST_BIND(symbol.st_info) == STB_GNU_UNIQUE) object.unique_objects.push_back(name);
      }
    } else if (header.sh_type == SHT_DYNAMIC) {
      GElf_Dyn entry;
      for (int i = 0; ::gelf_getdyn(::elf_getdata(section, nullptr), i, &entry) != nullptr; ++i) {
        if (entry.d_tag == DT_NEEDED) object.needed.push_back(elf.text(header, entry.d_un.d_val));
        if (entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH)
          object.run_path = elf.text(header, entry.d_un.d_val);
      }
    }
  });
  object.code_sha256 = has_code ? hash.hex() : sha256_of_file(file);
  return object;
}

std::string missing_symbol_message(const Path& library, const std::string& symbol) {
  constexpr size_t most_listed = 60;
  std::vector<std::string> names = read_shared_object(library).functions;
  std::ranges::sort(names);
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
