#include "worker/source_lines.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <memory>

namespace kg {
namespace {

template <typename T>
using Allocated = std::unique_ptr<T, decltype([](T* memory) { std::free(memory); })>;

// Without its parameters, which would fill the line, or a compiler's suffix such as ".cold".
std::string plain_name(const char* symbol) {
  if (symbol == nullptr) return "";
  const bool is_mangled = std::string_view(symbol).starts_with("_Z");
  const Allocated<char> text(is_mangled ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
                                        : nullptr);
  const std::string name = text ? text.get() : symbol;
  size_t end = name.find(text ? '(' : '.');
  while (end != name.npos && name.compare(end, 10, "(anonymous") == 0)
    end = name.find('(', end + 1);
  return name.substr(0, end);
}

Dwarf_Word number_of(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  ::dwarf_formudata(::dwarf_attr(entry, name, &attribute), &value);
  return value;
}

Path file_in(Dwarf_Die* unit, const char* name) {
  if (name == nullptr) return {};
  Dwarf_Attribute attribute;
  const char* folder = ::dwarf_formstring(::dwarf_attr(unit, DW_AT_comp_dir, &attribute));
  return (Path(folder != nullptr ? folder : "") / name).lexically_normal();
}

// Outermost first. An OpenMP region or a lambda is nested in a function that does not hold its
// code, so every entry is searched.
bool find_functions(Dwarf_Die parent, Dwarf_Addr address, std::vector<Dwarf_Die>& found) {
  Dwarf_Die entry;
  for (int end = ::dwarf_child(&parent, &entry); end == 0;
       end = ::dwarf_siblingof(&entry, &entry)) {
    const int tag = ::dwarf_tag(&entry);
    const bool holds = (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
                       ::dwarf_haspc(&entry, address) > 0;
    if (holds) found.push_back(entry);
    if (find_functions(entry, address, found) || holds) return true;
  }
  return false;
}

void add_inlined_calls(Dwarf_Die* unit, Dwarf_Addr address, std::vector<SourcePlace>& places) {
  Dwarf_Files* files = nullptr;
  ::dwarf_getsrcfiles(unit, &files, nullptr);
  std::vector<Dwarf_Die> functions;
  find_functions(*unit, address, functions);
  const std::string symbol = places.back().function;
  for (auto function = functions.rbegin(); function != functions.rend(); ++function) {
    if (::dwarf_tag(&*function) != DW_TAG_inlined_subroutine) break;
    places.back().function = plain_name(::dwarf_diename(&*function));
    const char* file =
        ::dwarf_filesrc(files, number_of(&*function, DW_AT_call_file), nullptr, nullptr);
    places.push_back(
        {symbol, file_in(unit, file), static_cast<int>(number_of(&*function, DW_AT_call_line))});
  }
}

}  // namespace

std::vector<SourcePlace> source_places(const Path& library, uint64_t offset) {
  // The standard search for separate debugging files may download them.
  static const Dwfl_Callbacks callbacks{.find_debuginfo = [](auto...) { return -1; }};
  const std::unique_ptr<Dwfl, void (*)(Dwfl*)> session(::dwfl_begin(&callbacks), ::dwfl_end);
  Dwfl_Module* module = std::filesystem::is_regular_file(library)
                            ? ::dwfl_report_elf(session.get(), "", library.c_str(), -1, 0, true)
                            : nullptr;
  ::dwfl_report_end(session.get(), nullptr, nullptr);
  if (module == nullptr) return {{}};

  GElf_Off within = 0;
  GElf_Sym symbol{};
  const char* name =
      ::dwfl_module_addrinfo(module, offset, &within, &symbol, nullptr, nullptr, nullptr);
  std::vector<SourcePlace> places{{within < symbol.st_size ? plain_name(name) : ""}};
  // Unit by unit, since Clang writes no index of addresses.
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; (unit = ::dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (::dwarf_haspc(unit, offset - bias) <= 0) continue;
    Dwarf_Line* line = ::dwarf_getsrc_die(unit, offset - bias);
    places[0].file = file_in(unit, ::dwarf_linesrc(line, nullptr, nullptr));
    ::dwarf_lineno(line, &places[0].line);
    add_inlined_calls(unit, offset - bias, places);
    break;
  }
  return places;
}

}  // namespace kg
