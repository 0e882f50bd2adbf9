// The back end named by KERNELGATE_CUDA_BACKEND, against the simulator. Times here are the
// simulator's made-up ones: they show what lies between the events, and nothing about speed.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "device/device.hpp"
#include "simulator/threads.hpp"

namespace kg {
namespace {

constexpr int64_t kBytes = 4096;
constexpr double kOneLaunch = 3e-6;  // of one thread, by the simulator's clock

// Exits if it does not load, so that this is never mistaken for a failed check.
Device* open_back_end() {
  void* library = dlopen(std::getenv("KERNELGATE_CUDA_BACKEND"), RTLD_NOW);
  void* open = library == nullptr ? nullptr : dlsym(library, "kg_open_cuda_device");
  if (open == nullptr) {
    std::puts(dlerror());
    std::exit(2);
  }
  return reinterpret_cast<Device* (*)()>(open)();
}

class BackEnd : public testing::Test {
 protected:
  void SetUp() override {
    device.reset(open_back_end());
    stream = static_cast<cudaStream_t>(device->stream());
    cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
    memory = device->mirror(nullptr, kBytes);
    device->fill(memory.get(), 0, kBytes);
  }

  // A kernel that adds one to the last byte. More threads make it last longer.
  void increment(cudaStream_t on, unsigned blocks = 1) {
    sim::launch({blocks, 1}, on, [this] {
      if (blockIdx.x != 0) return;
      std::byte& last = memory.get()[kBytes - 1];
      last = std::byte(std::to_integer<int>(last) + 1);
      ++kernels_run;
    });
  }

  int last_byte() {
    // Not on the stack: a broken back end may complete the copy long after this has returned.
    static std::byte value;
    value = std::byte{0xEE};
    device->copy(&value, memory.get() + kBytes - 1, 1);
    return std::to_integer<int>(value);
  }

  Measurement measure(const std::function<void()>& launch, const char* clock = "device",
                      bool cold = false) {
    return device->measure(launch, {clock, cold, {{memory.get(), kBytes}}});
  }

  std::unique_ptr<Device> device;
  DeviceMemory memory;
  cudaStream_t stream = nullptr;
  cudaStream_t side = nullptr;
  int kernels_run = 0;
};

TEST_F(BackEnd, CopiesAndFillsAreCompleteWhenTheyReturn) {
  device->fill(memory.get(), 7, kBytes);
  increment(stream);
  device->synchronize();
  EXPECT_EQ(last_byte(), 8);

  const DeviceMemory large = device->allocate(1 << 20);
  std::byte seen{};
  device->fill(large.get(), 9, 1 << 20);
  sim::launch({1, 1}, stream, [&] { seen = *large; });
  device->synchronize();
  EXPECT_EQ(seen, std::byte{9});
}

TEST_F(BackEnd, SynchronizeWaitsForEveryStream) {
  increment(stream);
  increment(side);
  EXPECT_EQ(kernels_run, 0);
  device->synchronize();
  EXPECT_EQ(kernels_run, 2);
}

TEST_F(BackEnd, HostCannotTouchDeviceMemory) {
  EXPECT_DEATH(*static_cast<volatile std::byte*>(memory.get()) = std::byte{1}, "");
}

TEST_F(BackEnd, EventsEncloseTheCallsAndNotTheEviction) {
  for (const char* clock : {"device", "graph"}) {
    for (const bool cold : {false, true}) {
      const auto twice = [&] {
        increment(stream);
        increment(stream);
      };
      const Measurement measurement = measure(twice, clock, cold);
      EXPECT_NEAR(measurement.seconds, 2 * kOneLaunch, 1e-8) << clock << cold;
      EXPECT_EQ(measurement.untimed_work, "");
      EXPECT_FALSE(measurement.unheld);
    }
  }
  EXPECT_EQ(last_byte(), 8);
}

TEST_F(BackEnd, NothingStartsWhileTheHostIsStillLaunching) {
  const DeviceMemory scratch = device->allocate(1 << 20);
  const Measurement measurement = measure([&] {
    increment(stream);
    device->fill(scratch.get(), 0, 1 << 20);  // lets the simulator's clock run for a long time
    EXPECT_EQ(kernels_run, 0);
    increment(stream);
  });
  EXPECT_NEAR(measurement.seconds, 2 * kOneLaunch, 1e-8);
}

TEST_F(BackEnd, TheDefaultStreamIsOnTheClock) {
  const Measurement measurement = measure([&] { increment(nullptr); });
  EXPECT_NEAR(measurement.seconds, kOneLaunch, 1e-8);
  EXPECT_EQ(measurement.untimed_work, "");
}

TEST_F(BackEnd, ATimeIsNeverTakenWithoutAHoldButWatchingGivesUp) {
  const auto is_unheld = [&](bool only_watches) {
    const auto waits = [&] {
      increment(stream);
      cudaStreamSynchronize(stream);
    };
    return device->measure(waits, {.clock = "device", .only_watches = only_watches}).unheld;
  };
  EXPECT_TRUE(is_unheld(true));
  EXPECT_TRUE(is_unheld(true));
  EXPECT_FALSE(is_unheld(true));
  EXPECT_TRUE(is_unheld(false));
}

TEST_F(BackEnd, WallClockStartsOnAnIdleStreamAndWaitsForAll) {
  const auto launch = [&] {
    EXPECT_EQ(kernels_run, 1);
    increment(side);
  };
  increment(stream);
  EXPECT_EQ(measure(launch, "wall", true).untimed_work, "");
  EXPECT_EQ(kernels_run, 2);
}

TEST_F(BackEnd, ShortAndLongWorkOnASideStreamIsUntimed) {
  for (const char* clock : {"device", "graph"}) {
    EXPECT_NE(measure([&] { increment(side); }, clock).untimed_work.find("before"),
              std::string::npos);
    EXPECT_NE(measure([&] { increment(side, 1 << 19); }, clock).untimed_work.find("after"),
              std::string::npos);
  }
}

TEST_F(BackEnd, SideWorkThatWritesNoOutputShowsByOutlastingTheStream) {
  const auto evidence = [&](cudaStream_t on, unsigned blocks) {
    const auto dawdle = [] {
      if (blockIdx.x == 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    };
    return measure([&] { sim::launch({blocks, 1}, on, dawdle); }).untimed_work;
  };
  for (int i = 0; i < 4; ++i) EXPECT_EQ(evidence(stream, 1), "");
  EXPECT_EQ(evidence(side, 1 << 19), "");
  EXPECT_EQ(evidence(side, 1 << 19), "");
  EXPECT_NE(evidence(side, 1 << 19), "");
}

TEST_F(BackEnd, AnExceptionFromTheLauncherLeavesTheStreamUsable) {
  for (const char* clock : {"device", "graph"}) {
    EXPECT_THROW(measure([] { throw std::logic_error(""); }, clock), std::logic_error);
    EXPECT_FALSE(measure([&] { increment(stream); }, clock).unheld);
  }
  EXPECT_EQ(last_byte(), 2);
}

TEST_F(BackEnd, OnlyAClockHeldDownByHeatOrPowerIsThrottled) {
  const auto throttled = [&](const char* mhz, const char* reasons) {
    setenv("KERNELGATE_SIM_CLOCK_MHZ", mhz, 1);
    setenv("KERNELGATE_SIM_CLOCK_REASONS", reasons, 1);
    return measure([] {}).throttled;
  };
  EXPECT_TRUE(throttled("700", "0x20"));
  EXPECT_FALSE(throttled("700", "0x2"));  // locked there
  EXPECT_FALSE(throttled("900", "0x4"));
}

TEST_F(BackEnd, PeakMemoryOutlivesWhatWasFreed) {
  device->reset_peak_memory();
  device->allocate(3000);
  EXPECT_EQ(device->peak_memory(0), 3000);

  device->reset_peak_memory();
  void* own = nullptr;
  cudaMallocAsync(&own, 5000, stream);
  cudaFreeAsync(own, stream);
  EXPECT_EQ(device->peak_memory(0), 5000);
  EXPECT_EQ(device->peak_memory(700), 5700);
}

TEST_F(BackEnd, RunningOutOfMemoryLeavesNoError) {
  EXPECT_EQ(device->allocate(int64_t{1} << 50), nullptr);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_THROW(device->mirror(nullptr, int64_t{1} << 50), DeviceError);
}

}  // namespace
}  // namespace kg
