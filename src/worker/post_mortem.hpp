// Says why a worker has died, from what it has left behind.
#pragma once

#include "base/files.hpp"
#include "worker/messages.hpp"

namespace kg {

struct Remains {
  // `printed` is the end of its output.
  Remains(const Descriptor& last_words, std::string_view printed);

  // For one that has ended by itself, with this status from waitpid.
  Reply after_death(int status) const;
  // For one that we have ended.
  Reply reply(FindingKind kind, const std::string& message) const;

 private:
  Reply verdict(FindingKind kind, const std::string& message) const;

  FindingKind kind_ = FindingKind::crash;
  std::string said_;
  bool has_stack_ = false;
  std::string backtrace_;
  std::string printed_;
};

}  // namespace kg
