#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace kg {
namespace {

constexpr int usage_exit_code = 2;

class Cli11Arguments final : public Arguments {
 public:
  explicit Cli11Arguments(CLI::App& app) : app_(app) {}

  void flag(const std::string& names, bool& target, const std::string& help) override {
    app_.add_flag(names, target, help);
  }
  void option(const std::string& names, const std::string& placeholder,
              std::function<void(const std::string&)> take, const std::string& help) override {
    CLI::Option* added = add(names, placeholder, std::move(take), help);
    if (!added->get_positional()) added->take_last();
  }
  void options(const std::string& names, const std::string& placeholder,
               std::function<void(const std::string&)> take, const std::string& help) override {
    CLI::Option* added = add(names, placeholder, std::move(take), help)->take_all();
    if (added->get_positional()) added->expected(1, -1)->allow_extra_args();
  }

 private:
  CLI::Option* add(const std::string& names, const std::string& placeholder,
                   std::function<void(const std::string&)> take, const std::string& help) {
    const auto take_all = [names, take = std::move(take)](const CLI::results_t& values) {
      try {
        for (const std::string& value : values) take(value);
      } catch (const Error& error) {
        throw Error("{}: {}", names, error.what());
      }
      return true;
    };
    CLI::Option* added = app_.add_option(names, take_all, help)->type_name(placeholder);
    return added->required(added->get_positional() && !placeholder.starts_with('['));
  }

  CLI::App& app_;
};

// Throws Error if the word is none of the app's options or commands.
void check_known(const CLI::App& app, const std::string& word) {
  const bool is_option = word.starts_with('-');
  std::vector<std::string> known;
  if (is_option) {
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
  } else {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  }
  if (known.empty() || std::ranges::count(known, word) > 0) return;
  throw Error(R"(unknown {} "{}"; did you mean "{}"?)", is_option ? "option" : "command", word,
              nearest(word.substr(0, word.find('=')), known));
}

// A misspelt word comes first, since it is often what makes an argument seem missing.
[[noreturn]] void explain(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  for (const std::string& word : app.remaining()) {
    const bool belongs_later = word.starts_with('-') && !chosen.empty();
    if (belongs_later) throw Error("options go after the command, and {} does not", word);
    check_known(app, word);
  }
  if (chosen.empty()) throw Error("{}; see kernelgate --help", error.what());
  for (const std::string& word : chosen[0]->remaining()) {
    if (word != "--") check_known(*chosen[0], word);
  }
  throw Error("{}; see kernelgate {} --help", error.what(), chosen[0]->get_name());
}

int run(const std::vector<std::string>& words) {
  CLI::App app("Is a rewritten kernel still right, and is it faster?", "kernelgate");
  app.set_version_flag("--version", "kernelgate " KERNELGATE_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Exit codes: 0 nothing failed; 1 wrong, crashed or slower;\n"
      "2 bad usage or a bad file; 3 something could not be judged.\n"
      "`kernelgate COMMAND --help` gives options and an example.");
  std::vector<std::pair<CLI::App*, Action>> actions;
  for (const Command& command : all_commands()) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
    subcommand->group(command.task);
    subcommand->footer(std::string("Example:\n  ") + command.example);
    Cli11Arguments arguments(*subcommand);
    actions.emplace_back(subcommand, command.declare(arguments));
  }
  if (!words.empty() && words[0] == "help") {
    if (words.size() > 1) check_known(app, words[1]);
    const CLI::App* wanted =
        words.size() > 1 && !words[1].starts_with('-') ? app.get_subcommand(words[1]) : nullptr;
    fmt::print("{}", wanted != nullptr ? wanted->help(app.get_name()) : app.help());
    return 0;
  }
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    explain(app, error);
  }
  for (const auto& [subcommand, action] : actions) {
    if (subcommand->parsed()) return action();
  }
  fmt::print(stderr, "{}", app.help());
  return usage_exit_code;
}

}  // namespace

int run_command_line(const std::vector<std::string>& words) {
  try {
    return run(words);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kernelgate: %s\n", abridged(error.what()).c_str());
    // `git bisect run` would take 2 for a bad commit, and stops at this.
    return std::ranges::count(words, "--bisect") > 0 ? 255 : usage_exit_code;
  }
}

}  // namespace kg

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit then reads as a failed write
  spdlog::set_default_logger(spdlog::stderr_logger_st("kernelgate"));
  spdlog::set_pattern("kernelgate: %v");
  return kg::run_command_line({argv + 1, argv + argc});
}
