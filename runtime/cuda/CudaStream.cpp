//===- CudaStream.cpp - A GPU's streams, and the graphs that they capture -===//
#include "runtime/cuda/CudaStream.h"

#include "runtime/core/Message.h"

#include <mutex>

namespace tilec::cuda {
namespace {

class CudaGraph final : public core::Graph {
public:
  CudaGraph(const CudaDriver &gpu, CUgraphExec graph, ContextId context)
      : gpu(gpu), graph(graph), context(context) {}
  CudaGraph(const CudaGraph &) = delete;
  ~CudaGraph() override {
    if (gpu.hasEnded(context))
      return;
    ContextScope scope(gpu.cu, gpu.primary);
    BesideCapture beside(gpu.cu);
    gpu.cu.cuGraphExecDestroy(graph);
  }

  Status launch(driver::Stream given) override {
    if (gpu.hasEnded(context))
      return core::wrongArgument("this graph was destroyed when cuda:", gpu.device,
                                 " was reset; capture it again");
    auto *stream = static_cast<CUstream>(given);
    return gpu.enqueue(stream, [&] {
      return gpu.cu.check(gpu.cu.cuGraphLaunch(graph, stream), "launch a graph");
    });
  }

private:
  const CudaDriver &gpu;
  CUgraphExec graph;
  ContextId context;
};

/// What the driver has made for a stream. It synchronises with the legacy default stream.
struct Parts {
  Status create(const Library &cu) {
    for (CUevent *event : {&start, &stop})
      TILE_TRY(cu.check(cu.cuEventCreate(event, CU_EVENT_DEFAULT), "create a stream's timer"));
    return cu.check(cu.cuStreamCreate(&stream, CU_STREAM_DEFAULT), "create a stream");
  }
  void destroy(const CudaDriver &gpu) const {
    if (gpu.hasEnded(context))
      return;
    ContextScope scope(gpu.cu, gpu.primary);
    for (CUevent event : {start, stop})
      if (event)
        gpu.cu.cuEventDestroy(event);
    if (stream)
      gpu.cu.cuStreamDestroy(stream);
  }

  ContextId context = 0;
  CUstream stream = nullptr;
  CUevent start = nullptr, stop = nullptr;
};

class CudaStream final : public core::Stream {
public:
  explicit CudaStream(const CudaDriver &gpu) : gpu(gpu), cu(gpu.cu) {}
  CudaStream(const CudaStream &) = delete;
  ~CudaStream() override { made.destroy(gpu); }

  /// Makes them if there are none, or if a reset has destroyed them.
  Expected<Parts> parts() const {
    Expected<ContextId> context = gpu.activate();
    TILE_TRY(context);
    std::lock_guard lock(mutex);
    if (made.stream && made.context == *context)
      return made;
    made.destroy(gpu);
    made = {*context};
    TILE_TRY(gpu.inPrimary([&] { return made.create(cu); }));
    return made;
  }

  /// If the GPU cannot be used, a launch on the default stream says why.
  driver::Stream native() const override {
    Expected<Parts> found = parts();
    return found ? found->stream : nullptr;
  }
  Status wait() override {
    return perform("finish the stream's work",
                   [&](const Parts &own) { return cu.cuStreamSynchronize(own.stream); });
  }
  Status startTimer() override {
    return perform("start the timer",
                   [&](const Parts &own) { return cu.cuEventRecord(own.start, own.stream); });
  }
  Expected<double> stopTimer() override {
    float milliseconds = 0;
    TILE_TRY(perform("stop the timer",
                     [&](const Parts &own) { return cu.cuEventRecord(own.stop, own.stream); }));
    TILE_TRY(wait());
    TILE_TRY(perform("read the timer", [&](const Parts &own) {
      return cu.cuEventElapsedTime(&milliseconds, own.start, own.stop);
    }));
    return double(milliseconds);
  }

  Status beginCapture() override {
    return perform("start to capture a graph", [&](const Parts &own) {
      return cu.cuStreamBeginCapture(own.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    });
  }
  Expected<std::unique_ptr<core::Graph>> endCapture() override {
    CUgraph captured = nullptr;
    std::unique_ptr<core::Graph> graph;
    TILE_TRY(perform("capture a graph", [&](const Parts &own) {
      return cu.cuStreamEndCapture(own.stream, &captured);
    }));
    TILE_TRY(perform("make a graph ready to launch", [&](const Parts &own) {
      CUgraphExec ready = nullptr;
      CUresult result = cu.cuGraphInstantiateWithFlags(&ready, captured, 0);
      cu.cuGraphDestroy(captured);
      if (result == CUDA_SUCCESS)
        graph = std::make_unique<CudaGraph>(gpu, ready, own.context);
      return result;
    }));
    return graph;
  }

private:
  Status perform(std::string_view action, auto call) const {
    Expected<Parts> own = parts();
    TILE_TRY(own);
    return gpu.inPrimary([&] { return cu.check(call(*own), action); });
  }

  const CudaDriver &gpu;
  const Library &cu;
  mutable std::mutex mutex;
  mutable Parts made;
};

} // namespace

Expected<std::unique_ptr<core::Stream>> createStream(const CudaDriver &gpu) {
  auto stream = std::make_unique<CudaStream>(gpu);
  TILE_TRY(stream->parts());
  return std::unique_ptr<core::Stream>(std::move(stream));
}

} // namespace tilec::cuda
