// Runs many commands in one process, whose Python workers then share their imports.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <iostream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "cli/commands.hpp"
#include "json/node.hpp"
#include "json/writer.hpp"

namespace kg {
namespace {

// Collects what is written to a descriptor while it lives.
class Captured {
 public:
  explicit Captured(int fd)
      : fd_(fd),
        usual_(::fcntl(fd, F_DUPFD_CLOEXEC, 3)),
        memory_(::memfd_create("output", MFD_CLOEXEC)) {
    if (::dup2(memory_.get(), fd_) < 0) throw system_error("cannot capture output");
  }
  Captured(const Captured&) = delete;
  ~Captured() { ::dup2(usual_.get(), fd_); }

  std::string text() const {
    std::fflush(nullptr);
    return read_file(fmt::format("/proc/self/fd/{}", memory_.get()));
  }

 private:
  int fd_;
  Descriptor usual_;
  Descriptor memory_;
};

std::string answer(const Node& request) {
  const Node arguments = request.find("arguments");
  if (!arguments) request.fail(R"(the key "arguments" is missing)");
  std::vector<std::string> words;
  for (const Node word : arguments.items()) words.push_back(word.text());
  if (const Node folder = request.find("folder")) std::filesystem::current_path(folder.text());

  const Captured out(STDOUT_FILENO);
  const Captured err(STDERR_FILENO);
  JsonWriter reply(0);
  reply.begin_object();
  reply.key("exit_code");
  const bool takes_over = !words.empty() && words.front() == "debug";
  if (takes_over) std::fputs("kernelgate: debug needs a process of its own\n", stderr);
  reply.integer(int64_t{takes_over ? 2 : run_command_line(words)});
  reply.key("stdout");
  reply.string(out.text());
  reply.key("stderr");
  reply.string(err.text());
  reply.end();
  return reply.take();
}

}  // namespace

Action declare_serve(Arguments& /*arguments*/) {
  return [] {
    for (std::string line; std::getline(std::cin, line);) {
      const JsonTree request(JsonText(line, "standard input"));
      write_all(STDOUT_FILENO, answer(request.root()) + "\n", "standard output");
    }
    return 0;
  };
}

}  // namespace kg
