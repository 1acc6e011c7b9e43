//===- CudaStream.cpp - A GPU's streams, and the graphs that they capture -===//
#include "runtime/cuda/CudaStream.h"

namespace tilec::cuda {
namespace {

class CudaGraph final : public core::Graph {
public:
  CudaGraph(const CudaDriver &driver, CUgraphExec graph) : driver(driver), graph(graph) {}
  CudaGraph(const CudaGraph &) = delete;
  ~CudaGraph() override {
    ContextScope scope(driver.cu, driver.primary);
    driver.cu.cuGraphExecDestroy(graph);
  }

  Status launch(driver::Stream stream) override {
    Expected<CUcontext> context = driver.contextFor(static_cast<CUstream>(stream));
    TILE_TRY(context);
    ContextScope scope(driver.cu, *context);
    return driver.cu.check(driver.cu.cuGraphLaunch(graph, static_cast<CUstream>(stream)),
                           "launch a graph");
  }

private:
  const CudaDriver &driver;
  CUgraphExec graph;
};

/// It synchronises with the legacy default stream, on which a device copies.
class CudaStream final : public core::Stream {
public:
  explicit CudaStream(const CudaDriver &driver)
      : gpu(driver), cu(driver.cu), context(driver.primary) {}
  CudaStream(const CudaStream &) = delete;
  ~CudaStream() override {
    ContextScope scope(cu, context);
    for (CUevent event : {start, stop})
      if (event)
        cu.cuEventDestroy(event);
    if (stream)
      cu.cuStreamDestroy(stream);
  }

  Status create() {
    ContextScope scope(cu, context);
    for (CUevent *event : {&start, &stop})
      TILE_TRY(cu.check(cu.cuEventCreate(event, CU_EVENT_DEFAULT), "create a stream's timer"));
    return cu.check(cu.cuStreamCreate(&stream, CU_STREAM_DEFAULT), "create a stream");
  }

  driver::Stream native() const override { return stream; }
  Status wait() override {
    ContextScope scope(cu, context);
    return cu.check(cu.cuStreamSynchronize(stream), "finish the stream's work");
  }
  Status startTimer() override {
    ContextScope scope(cu, context);
    return cu.check(cu.cuEventRecord(start, stream), "start the timer");
  }
  Expected<double> stopTimer() override {
    ContextScope scope(cu, context);
    float milliseconds = 0;
    TILE_TRY(cu.check(cu.cuEventRecord(stop, stream), "stop the timer"));
    TILE_TRY(wait());
    TILE_TRY(cu.check(cu.cuEventElapsedTime(&milliseconds, start, stop), "read the timer"));
    return double(milliseconds);
  }

  Status beginCapture() override {
    ContextScope scope(cu, context);
    return cu.check(cu.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
                    "start to capture a graph");
  }
  Expected<std::unique_ptr<core::Graph>> endCapture() override {
    ContextScope scope(cu, context);
    CUgraph captured = nullptr;
    CUgraphExec graph = nullptr;
    TILE_TRY(cu.check(cu.cuStreamEndCapture(stream, &captured), "capture a graph"));
    CUresult result = cu.cuGraphInstantiateWithFlags(&graph, captured, 0);
    cu.cuGraphDestroy(captured);
    TILE_TRY(cu.check(result, "make a graph ready to launch"));
    return std::unique_ptr<core::Graph>(std::make_unique<CudaGraph>(gpu, graph));
  }

private:
  const CudaDriver &gpu;
  const Library &cu;
  CUcontext context;
  CUstream stream = nullptr;
  CUevent start = nullptr, stop = nullptr;
};

} // namespace

Expected<std::unique_ptr<core::Stream>> createStream(const CudaDriver &gpu) {
  auto stream = std::make_unique<CudaStream>(gpu);
  TILE_TRY(stream->create());
  return std::unique_ptr<core::Stream>(std::move(stream));
}

} // namespace tilec::cuda
