#include "base/process.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace kg {
namespace {

Process shell(const std::string& script) { return {.arguments = {"sh", "-c", script}}; }

// A killed process whose parent has gone may stay a zombie in a container.
bool ends_soon(std::string_view pid) {
  for (int attempt = 0; attempt < 1000; ++attempt, ::usleep(10000)) {
    try {
      if (read_file(Path("/proc") / trim(pid) / "stat").find(") Z") != std::string::npos)
        return true;
    } catch (const Error&) {
      return true;
    }
  }
  return false;
}

TEST(Process, CapturesBothStreamsInItsFolderAndEnvironment) {
  Process process = shell("echo \"$GREETING ${HOME-none}\"; pwd >&2; exit 3");
  process.env["GREETING"] = "a b";
  process.unset = {"HOME"};
  process.folder = "/";
  const ProcessResult result = run_process(process);
  EXPECT_EQ(result.out, "a b none\n");
  EXPECT_EQ(result.err, "/\n");
  EXPECT_EQ(result.status, 3);
}

TEST(Process, ReadsMoreThanAPipeHolds) {
  const auto result = run_process(shell("head -c 300000 /dev/zero >&2; head -c 300000 /dev/zero"));
  EXPECT_EQ(result.out.size() + result.err.size(), 600000u);
}

TEST(Process, ATimeOutKillsWhatTheCommandStarted) {
  Process process = shell("sleep 600 & echo $!; wait");
  process.timeout_s = 0.5;
  const ProcessResult result = run_process(process);
  EXPECT_TRUE(result.timed_out);
  EXPECT_TRUE(ends_soon(result.out));
}

TEST(Process, ABackgroundJobNeitherHoldsItUpNorOutlivesIt) {
  const ProcessResult result = run_process(shell("sleep 600 & echo $!"));
  EXPECT_TRUE(result.ok());
  EXPECT_TRUE(ends_soon(result.out));
}

TEST(Process, ReportsSignalsAndMissingPrograms) {
  EXPECT_EQ(run_process(shell("kill -9 $$")).status, 137);
  EXPECT_THROW(run_process({.arguments = {"no-such-program"}}), Error);
}

}  // namespace
}  // namespace kg
