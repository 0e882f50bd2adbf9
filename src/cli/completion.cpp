#include <algorithm>
#include <array>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace kg {
namespace {

// An option, or a positional argument if it has no names.
struct Argument {
  std::vector<std::string> names;
  std::string placeholder;  // empty for a flag
  std::string help;

  // A placeholder such as "cpu|cuda[:N]" lists the values.
  std::string choices() const {
    if (placeholder.find('|') == std::string::npos) return "";
    std::vector<std::string> words = split(placeholder.substr(placeholder.starts_with('[')), '|');
    for (std::string& word : words) word.resize(std::min(word.find_first_of("[]"), word.size()));
    return join(words, " ");
  }
  bool takes_path() const {
    return std::ranges::any_of(std::array{"FILE", "DIR", "KERNEL", "PROGRAM"}, [&](auto kind) {
      return placeholder.find(kind) != std::string::npos;
    });
  }
};

class Recorder final : public Arguments {
 public:
  std::vector<Argument> all{{{"-h", "--help"}, "", "Print the options and an example"}};

  void flag(const std::string& names, bool& /*target*/, const std::string& help) override {
    option(names, "", nullptr, help);
  }
  void option(const std::string& names, const std::string& placeholder,
              std::function<void(const std::string&)> /*take*/, const std::string& help) override {
    all.push_back({split(names, ','), placeholder, help});
    if (!names.starts_with('-')) all.back().names.clear();
  }
  void options(const std::string& names, const std::string& placeholder,
               std::function<void(const std::string&)> take, const std::string& help) override {
    option(names, placeholder, std::move(take), help);
  }
};

std::vector<Argument> arguments_of(const Command& command) {
  Recorder recorder;
  command.declare(recorder);
  return std::move(recorder.all);
}

std::string bash_script() {
  std::string commands;
  std::string branches;
  for (const Command& command : all_commands()) {
    std::string options;
    std::string positional;
    for (const Argument& argument : arguments_of(command)) {
      if (argument.names.empty()) {
        positional += argument.choices();
        continue;
      }
      options += join(argument.names, " ") + " ";
      if (argument.placeholder.empty()) continue;
      branches += fmt::format("    '{} {}') words='{}' ;;\n", command.name,
                              join(argument.names, fmt::format("'|'{} ", command.name)),
                              argument.choices());
    }
    commands += fmt::format("{} ", command.name);
    branches += fmt::format("    '{} '*) words='{}' options='{}' ;;\n", command.name, positional,
                            trim(options));
  }
  return fmt::format(R"(_kernelgate() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words='' options=''
  case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD - 1]}}" in
{}  esac
  if ((COMP_CWORD == 1)); then words='{}' options='--help --version'; fi
  if [[ $word == -* ]]; then words=$options; fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _kernelgate kernelgate
)",
                     branches, trim(commands));
}

// For text inside the specifications that zsh's _arguments reads.
std::string zsh_escaped(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("[]:\\").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string zsh_specifications(const Argument& argument) {
  std::string value;
  if (!argument.placeholder.empty()) {
    const std::string action = argument.takes_path() ? "_files" : "(" + argument.choices() + ")";
    value = fmt::format(":{}:{}", zsh_escaped(argument.placeholder), action);
  }
  if (argument.names.empty()) return " " + shell_quote("*" + value);
  std::string all;
  for (const std::string& name : argument.names)
    all += " " + shell_quote(fmt::format("*{}[{}]{}", name, zsh_escaped(argument.help), value));
  return all;
}

std::string zsh_script() {
  std::string commands;
  std::string branches;
  for (const Command& command : all_commands()) {
    commands +=
        fmt::format("    {}\n", shell_quote(fmt::format("{}:{}", command.name, command.summary)));
    branches += fmt::format("    {}) _arguments", command.name);
    bool has_positional = false;  // one specification covers them all
    for (const Argument& argument : arguments_of(command)) {
      if (argument.names.empty() && std::exchange(has_positional, true)) continue;
      branches += zsh_specifications(argument);
    }
    branches += " ;;\n";
  }
  return fmt::format(R"(#compdef kernelgate
_kernelgate() {{
  local -a known=(
{}  )
  if ((CURRENT == 2)); then
    _describe command known
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _kernelgate ]]; then _kernelgate "$@"; else compdef _kernelgate kernelgate; fi
)",
                     commands, branches);
}

std::string fish_script() {
  std::string script = "complete -c kernelgate -n __fish_use_subcommand -l help -l version\n";
  for (const Command& command : all_commands()) {
    script += fmt::format("complete -c kernelgate -n __fish_use_subcommand -f -a {} -d {}\n",
                          command.name, shell_quote(command.summary));
    for (const Argument& argument : arguments_of(command)) {
      script +=
          fmt::format("complete -c kernelgate -n '__fish_seen_subcommand_from {}'", command.name);
      for (const std::string& name : argument.names)
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (!argument.placeholder.empty()) {
        if (!argument.names.empty()) script += " -r";
        script += argument.takes_path() ? " -F" : " -f -a " + shell_quote(argument.choices());
      }
      script += fmt::format(" -d {}\n", shell_quote(argument.help));
    }
  }
  return script;
}

}  // namespace

Action declare_completion(Arguments& arguments) {
  const std::vector<std::string> shells{"bash", "zsh", "fish"};
  static constexpr std::array writers{bash_script, zsh_script, fish_script};
  const auto chosen = std::make_shared<size_t>();
  const auto take = [shells, chosen](const std::string& name) {
    *chosen = parse_choice(name, shells);
  };
  arguments.option("shell", join(shells, "|"), take, "The shell that will read the script");
  return [chosen] {
    fmt::print("{}", writers[*chosen]());
    return 0;
  };
}

}  // namespace kg
