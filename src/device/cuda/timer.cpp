#include "device/cuda/timer.hpp"

#include <optional>

#include "base/clock.hpp"
#include "device/cuda/graph.hpp"
#include "device/cuda/hold.hpp"

namespace kg::cuda {
namespace {

using Moment = Windows::Moment;

// One hold may expire while a module loads. A second means that the launcher waits for the device,
// and every further hold would only cost time.
constexpr int kExpiriesBeforeGivingUp = 2;

// Waiting for an idle device takes microseconds. A descheduled host can make it look longer once,
// but hardly several times running.
constexpr double kLeastOverhangSeconds = 100e-6;
constexpr int kOverhangsForEvidence = 3;

double seconds_to_synchronize() {
  const Stopwatch stopwatch;
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  return stopwatch.seconds();
}

// A card that is split or shared may have the feature switched off.
bool has_persisting_lines(int device) {
  if (attribute(cudaDevAttrMaxPersistingL2CacheSize, device) == 0) return false;
  const cudaError_t status = cudaCtxResetPersistingL2Cache();
  // Reading the error clears it.
  if (status == cudaErrorNotSupported && cudaGetLastError() == status) return false;
  check(status, "cudaCtxResetPersistingL2Cache");
  return true;
}

}  // namespace

Timer::Timer(int device, cudaStream_t stream)
    : stream_(stream),
      can_persist_(has_persisting_lines(device)),
      // Twice the cache, since its replacement policy is not strictly least-recently-used.
      eviction_bytes_(int64_t{2} * attribute(cudaDevAttrL2CacheSize, device)),
      eviction_buffer_(allocate(eviction_bytes_, "a cache eviction buffer")) {}

void Timer::start_case() {
  expired_holds_ = overhangs_ = 0;
  // An earlier kernel may have asked the stream to keep some addresses in the cache.
  const cudaStreamAttrValue no_window{};
  if (can_persist_)
    KG_CUDA(cudaStreamSetAttribute, stream_, cudaStreamAttributeAccessPolicyWindow, &no_window);
}

Measurement Timer::measure(const std::function<void()>& launch, const MeasureOptions& options) {
  if (options.cold) release_persisting_lines();
  Measurement measurement = by_its_clock(launch, options);
  release_persisting_lines();  // or the other side would have less of the cache
  return measurement;
}

Measurement Timer::by_its_clock(const std::function<void()>& launch,
                                const MeasureOptions& options) {
  if (options.clock == "wall") return by_wall_clock(launch, options.cold);
  outputs_.aim(options.outputs);
  late_inputs_.aim(options.late_inputs);
  late_inputs_.snapshot(Moment::before_launch, stream_);
  late_inputs_.spoil(stream_);
  snapshot_now(Moment::before_launch);
  if (options.clock != "graph") return by_events(launch, options);
  const auto graph = capture_graph(stream_, launch);
  return by_events([&] { KG_CUDA(cudaGraphLaunch, graph.get(), stream_); }, options);
}

// Sees launch latency and every stream, so nothing can be untimed.
Measurement Timer::by_wall_clock(const std::function<void()>& launch, bool cold) {
  if (cold) {
    evict_cache();
    KG_CUDA(cudaStreamSynchronize, stream_);
  }
  const Stopwatch stopwatch;
  launch();
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  return {.seconds = stopwatch.seconds()};
}

// The events' own cost is on the clock, and dilutes a change in a cold kernel of a few
// microseconds.
Measurement Timer::by_events(const std::function<void()>& launch, const MeasureOptions& options) {
  std::optional<StreamHold> hold;
  if (!options.only_watches || expired_holds_ < kExpiriesBeforeGivingUp) hold.emplace(stream_);
  late_inputs_.restore(Moment::before_launch, stream_);
  outputs_.snapshot(Moment::at_stream_start, stream_);
  if (options.cold) evict_cache();
  KG_CUDA(cudaEventRecord, start_.get(), stream_);
  launch();
  KG_CUDA(cudaEventRecord, stop_.get(), stream_);
  outputs_.snapshot(Moment::at_stream_end, stream_);

  const bool expired = hold && !hold->release();
  if (hold) expired_holds_ = expired ? expired_holds_ + 1 : 0;
  KG_CUDA(cudaStreamSynchronize, stream_);
  const double overhang_s = wait_for_other_streams();
  snapshot_now(Moment::at_device_idle);

  float milliseconds = 0;
  KG_CUDA(cudaEventElapsedTime, &milliseconds, start_.get(), stop_.get());
  return {
      .seconds = milliseconds * 1e-3, .unheld = expired, .untimed_work = untimed_work(overhang_s)};
}

// No amount of ordinary traffic evicts them.
void Timer::release_persisting_lines() const {
  if (can_persist_) check(cudaCtxResetPersistingL2Cache(), "cudaCtxResetPersistingL2Cache");
}

void Timer::evict_cache() {
  KG_CUDA(cudaMemsetAsync, eviction_buffer_.get(), 0, eviction_bytes_, stream_);
}

void Timer::snapshot_now(Moment moment) {
  outputs_.snapshot(moment, stream_);
  KG_CUDA(cudaStreamSynchronize, stream_);
}

// For how long they kept the device busy, less a generous allowance for the call itself.
double Timer::wait_for_other_streams() {
  const double busy = seconds_to_synchronize();
  const double idle = seconds_to_synchronize();
  return busy - 4 * idle;
}

// Events see only their own stream, so work on another would be free. One kind escapes this: under
// 100 microseconds of work that is forked properly, never joined, and writes to none of the
// outputs. Capturing a graph catches that.
std::string Timer::untimed_work(double overhang_s) {
  overhangs_ = overhang_s > kLeastOverhangSeconds ? overhangs_ + 1 : 0;
  if (outputs_.changed(Moment::before_launch, Moment::at_stream_start)) {
    return "an output was written before the call's stream had started, so by another stream "
           "that does not wait for it";
  }
  if (outputs_.changed(Moment::at_stream_end, Moment::at_device_idle)) {
    return "an output was written after the call's stream had finished, so by another stream "
           "that is not joined back to it";
  }
  if (overhangs_ >= kOverhangsForEvidence) {
    return "call after call, another stream was still at work when the call's stream had finished";
  }
  return "";
}

}  // namespace kg::cuda
