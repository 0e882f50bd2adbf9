#include "base/container.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <map>

namespace kg {
namespace {

int64_t left_given(const std::map<std::string, std::string>& files) {
  const Path root = Path(testing::TempDir()) / ("groups-" + std::to_string(::getpid()));
  for (const auto& [name, content] : files) write_file_atomically(root / name, content);
  const int64_t left = container_memory_left(root);
  std::filesystem::remove_all(root);
  return left;
}

TEST(Container, TheTightestGroupAboveCountsLessWhatIsUsedButNotCached) {
  EXPECT_EQ(left_given({{"proc/self/cgroup", "0::/job:1/step\n"},
                        {"sys/fs/cgroup/job:1/step/memory.max", "max\n"},
                        {"sys/fs/cgroup/job:1/memory.max", "1000\n"},
                        {"sys/fs/cgroup/job:1/memory.current", "900\n"},
                        {"sys/fs/cgroup/job:1/memory.stat",
                         "anon 200\nfile 700\nshmem 100\ninactive_file 500\nactive_file 100\n"},
                        {"sys/fs/cgroup/memory.max", "5000\n"}}),
            700);
}

TEST(Container, DockerMountsAnOldStyleGroupAsTheRoot) {
  EXPECT_EQ(left_given({{"proc/self/cgroup", "5:cpu:/docker/a\n4:memory:/docker/a\n"},
                        {"sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n"},
                        {"sys/fs/cgroup/memory/memory.usage_in_bytes", "400\n"},
                        {"sys/fs/cgroup/memory/memory.stat",
                         "inactive_file 50\ntotal_inactive_file 100\n"}}),
            700);
}

TEST(Container, NoGroupIsNoLimit) { EXPECT_EQ(left_given({}), INT64_MAX); }

}  // namespace
}  // namespace kg
