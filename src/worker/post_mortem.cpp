#include "worker/post_mortem.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/text.hpp"
#include "worker/backtrace.hpp"

namespace kg {
namespace {

// glibc has them only from 2.32.
std::string signal_name(int signal) {
  static const std::map<int, std::string> names{
      {SIGABRT, "SIGABRT"}, {SIGALRM, "SIGALRM"}, {SIGBUS, "SIGBUS"},  {SIGFPE, "SIGFPE"},
      {SIGHUP, "SIGHUP"},   {SIGILL, "SIGILL"},   {SIGINT, "SIGINT"},  {SIGPIPE, "SIGPIPE"},
      {SIGQUIT, "SIGQUIT"}, {SIGSEGV, "SIGSEGV"}, {SIGSYS, "SIGSYS"},  {SIGTERM, "SIGTERM"},
      {SIGTRAP, "SIGTRAP"}, {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  return names.contains(signal) ? names.at(signal) : fmt::format("signal {}", signal);
}

// UndefinedBehaviorSanitizer prints "FILE:LINE:COLUMN: runtime error: WHAT", and then aborts.
std::string undefined_behaviour_in(std::string_view printed) {
  constexpr std::string_view lead = ": runtime error: ";
  const size_t at = printed.rfind(lead);
  if (at == printed.npos || at == 0 || std::isdigit(static_cast<uint8_t>(printed[at - 1])) == 0)
    return "";
  const std::string_view rest = printed.substr(at + lead.size());
  return std::string(rest.substr(0, rest.find('\n')));
}

}  // namespace

Remains::Remains(const Descriptor& last_words, std::string_view printed) : printed_(trim(printed)) {
  struct {
    LastWords words;
    char python_dump[64 << 10];
  } left{};
  if (::pread(last_words.get(), &left, sizeof left, 0) <= 0) return;
  // A kernel that corrupts its worker may have written anything.
  const auto text_of = [](const auto& field) {
    return std::string_view(field, ::strnlen(field, sizeof field));
  };
  if (static_cast<size_t>(left.words.kind) < finding_kind_names().size()) {
    kind_ = left.words.kind;
    said_ = text_of(left.words.text);
  }
  has_stack_ = left.words.stacks[0] != 0;
  backtrace_ = describe_stacks(text_of(left.words.stacks), text_of(left.python_dump));
}

Reply Remains::after_death(int status) const {
  if (said_.starts_with("AddressSanitizer")) return verdict(kind_, said_);
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (const std::string what = undefined_behaviour_in(printed_);
      !what.empty() && (signal == 0 || signal == SIGABRT)) {
    const bool strays =
        what.find("out of bounds") != what.npos || what.find("insufficient space") != what.npos;
    return verdict(strays ? FindingKind::out_of_bounds : FindingKind::undefined_behaviour,
                   "UndefinedBehaviorSanitizer: " + what);
  }
  if (signal == 0) {
    return reply(FindingKind::crash,
                 fmt::format("ended its process with exit status {}", WEXITSTATUS(status)));
  }
  if (signal == SIGKILL) {
    return reply(FindingKind::out_of_memory,
                 "was killed by SIGKILL, as the system does when memory runs out");
  }
  const std::string died = fmt::format("died of {} ({})", signal_name(signal), ::strsignal(signal));
  // Only the main thread has a spare stack for the signal handler.
  if (signal == SIGSEGV && !has_stack_)
    return reply(FindingKind::crash, died + ", as when one of its threads overflows its stack");
  if (said_.empty()) return reply(FindingKind::crash, died);
  return reply(kind_, kind_ == FindingKind::crash ? died + ": " + said_ : said_);
}

Reply Remains::reply(FindingKind kind, const std::string& message) const {
  Reply whole = verdict(kind, message);
  if (!printed_.empty()) whole.message += "\nit last printed: " + printed_;
  return whole;
}

// Nobody refuses a case by dying.
Reply Remains::verdict(FindingKind kind, const std::string& message) const {
  return {.failure = kind,
          .spoiled = true,
          .accident = kind == FindingKind::kernel_error,
          .message = message + backtrace_};
}

}  // namespace kg
