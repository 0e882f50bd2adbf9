// Streams, events and graphs.
#include "streams.hpp"

#include <map>
#include <utility>

#include "calls.hpp"

using sim::call;
using sim::require;
using sim::TaskPtr;

struct CUgraph_st {
  std::vector<TaskPtr> tasks;  // each after those that it waits for
  bool invalid = false;
};

struct CUgraphExec_st {
  std::vector<TaskPtr> tasks;
};

struct CUstream_st {
  bool blocking = true;  // takes turns with the default stream
  TaskPtr last;
  std::shared_ptr<CUgraph_st> capture;
  TaskPtr last_captured;
};

struct CUevent_st {
  bool timed = true;
  TaskPtr marker;
  std::weak_ptr<CUgraph_st> capture;
};

namespace sim {
namespace {

CUstream_st default_stream;
std::set<CUstream_st*> streams;

CUstream_st& find(cudaStream_t stream) {
  if (stream == nullptr || stream == cudaStreamLegacy) return default_stream;
  require(streams.count(stream) != 0, cudaErrorInvalidResourceHandle);
  return *stream;
}

void forbid_in_capture(const CUstream_st& stream, cudaError_t error) {
  if (stream.capture) stream.capture->invalid = true;
  require(!stream.capture, error);
}

void follow(Task& task, const TaskPtr& earlier) {
  if (earlier) task.after.push_back(earlier);
}

}  // namespace

TaskPtr enqueue(cudaStream_t handle, Task task) {
  CUstream_st& stream = find(handle);
  if (stream.capture) {
    require(!stream.capture->invalid, cudaErrorStreamCaptureInvalidated);
    follow(task, stream.last_captured);
    stream.last_captured = std::make_shared<Task>(std::move(task));
    return stream.capture->tasks.emplace_back(stream.last_captured);
  }
  follow(task, stream.last);
  if (stream.blocking) follow(task, default_stream.last);
  for (const CUstream_st* other : streams) {
    if (&stream != &default_stream || !other->blocking) continue;
    forbid_in_capture(*other, cudaErrorStreamCaptureImplicit);
    follow(task, other->last);
  }
  stream.last = std::make_shared<Task>(std::move(task));
  submit(stream.last);
  return stream.last;
}

void synchronize(cudaStream_t stream) {
  forbid_in_capture(find(stream), cudaErrorStreamCaptureUnsupported);
  wait_for(enqueue(stream, {}));
}

void synchronize_device() {
  for (const CUstream_st* stream : streams) {
    forbid_in_capture(*stream, cudaErrorStreamCaptureUnsupported);
  }
  wait_for_all();
}

}  // namespace sim

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return call(__func__, [&] {
    *stream = new CUstream_st{.blocking = (flags & cudaStreamNonBlocking) == 0};
    sim::streams.insert(*stream);
  });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call(__func__, [&] {
    require(sim::streams.erase(stream) == 1, cudaErrorInvalidResourceHandle);
    delete stream;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call(__func__, [&] { sim::synchronize(stream); });
}

cudaError_t cudaDeviceSynchronize() { return call(__func__, sim::synchronize_device); }

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return call(__func__, [&] {
    sim::enqueue(stream, {.effect = [=] { function(data); }, .microseconds = 50, .on_host = true});
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call(__func__,
              [&] { *event = new CUevent_st{.timed = (flags & cudaEventDisableTiming) == 0}; });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return call(__func__, [&] { *event = new CUevent_st; });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call(__func__, [&] { delete event; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call(__func__, [&] {
    event->marker = sim::enqueue(stream, {});
    event->capture = sim::find(stream).capture;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call(__func__, [&] {
    require(event->capture.expired(), cudaErrorCapturedEvent);
    sim::wait_for(event->marker);
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return call(__func__, [&] {
    require(start->timed && end->timed && start->marker && end->marker,
            cudaErrorInvalidResourceHandle);
    require(start->marker->done && end->marker->done, cudaErrorNotReady);
    *milliseconds = static_cast<float>((end->marker->ended_at - start->marker->ended_at) / 1000);
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return call(__func__, [&] {
    if (!event->marker) return;
    if (const auto capture = event->capture.lock()) {
      sim::find(stream).capture = capture;  // which draws the stream into it
    } else {
      sim::forbid_in_capture(sim::find(stream), cudaErrorStreamCaptureIsolation);
    }
    sim::enqueue(stream, {.after = {event->marker}});
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode /*mode*/) {
  return call(__func__, [&] {
    CUstream_st& stream = sim::find(handle);
    require(&stream != &sim::default_stream, cudaErrorStreamCaptureUnsupported);
    require(!stream.capture, cudaErrorIllegalState);
    stream.capture = std::make_shared<CUgraph_st>();
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  return call(__func__, [&] {
    *graph = nullptr;
    const auto capture = sim::find(handle).capture;
    require(capture != nullptr, cudaErrorIllegalState);
    const auto joined = sim::needed_for(sim::find(handle).last_captured);
    for (CUstream_st* stream : sim::streams) {
      if (stream->capture != capture) continue;
      stream->capture = nullptr;
      stream->last_captured = nullptr;
    }
    require(!capture->invalid, cudaErrorStreamCaptureInvalidated);
    for (const TaskPtr& task : capture->tasks) {
      require(!task->effect || joined.count(task.get()) != 0, cudaErrorStreamCaptureUnjoined);
    }
    *graph = new CUgraph_st(*capture);
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* instance, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return call(__func__, [&] { *instance = new CUgraphExec_st{graph->tasks}; });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t /*instance*/, cudaStream_t stream) {
  return call(__func__, [&] { sim::enqueue(stream, {.microseconds = 5}); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  return call(__func__, [&] {
    const TaskPtr start = sim::enqueue(stream, {});
    std::map<TaskPtr, TaskPtr> copies;
    sim::Task end;
    for (const TaskPtr& captured : instance->tasks) {
      const TaskPtr copy = copies[captured] = std::make_shared<sim::Task>(*captured);
      for (TaskPtr& earlier : copy->after) earlier = copies.at(earlier);
      copy->after.push_back(start);
      sim::submit(copy);
      end.after.push_back(copy);
    }
    sim::enqueue(stream, end);
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call(__func__, [&] { delete graph; });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  return call(__func__, [&] { delete instance; });
}
