#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "base/error.hpp"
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

int run(int argc, char** argv) {
  CLI::App app("Is a rewritten kernel still right, and is it faster?", "kernelgate");
  app.set_version_flag("--version", "kernelgate " KERNELGATE_VERSION);
  app.require_subcommand(0, 1);
  std::vector<std::pair<CLI::App*, Action>> actions;
  for (const Command& command : all_commands()) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
    subcommand->footer(std::string("Example:\n  ") + command.example);
    Cli11Arguments arguments(*subcommand);
    actions.emplace_back(subcommand, command.declare(arguments));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_exit_code;
  }
  for (const auto& [subcommand, action] : actions) {
    if (subcommand->parsed()) return action();
  }
  fmt::print(stderr, "{}", app.help());
  return usage_exit_code;
}

}  // namespace
}  // namespace kg

int main(int argc, char** argv) {
  try {
    std::signal(SIGXFSZ, SIG_IGN);  // a file size limit then reads as a failed write
    spdlog::set_default_logger(spdlog::stderr_logger_st("kernelgate"));
    spdlog::set_pattern("kernelgate: %v");
    return kg::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kernelgate: %s\n", error.what());
    return kg::usage_exit_code;
  }
}
