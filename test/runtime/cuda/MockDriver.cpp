//===- MockDriver.cpp - A libcuda.so.1 with the simulator behind it -------===//
#include "test/runtime/cuda/MockDriver.h"

#include "simulator/Simulator.h"
#include "simulator/TensorMap.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <sys/mman.h>
#include <utility>

using namespace tilec;

struct CUctx_st {
  CUdevice device;
  unsigned long long id = 1;
  bool isReset = false;
};
struct CUgraph_st {
  std::vector<std::function<CUresult(CUstream)>> launches;
};
struct CUstream_st {
  CUcontext context;
  unsigned long long contextId;
  bool isNonBlocking;
  CUgraph capture = nullptr;
};
struct CUkern_st {
  std::string ptx, name;
  unsigned sharedBytes = 0;
};

namespace {

struct Allocation {
  std::size_t bytes;
  CUdevice device;
};

struct Gpu {
  const char *name;
  int capability, sharedKilobytes;
};
constexpr Gpu gpus[] = {{"Mock Hopper", 90, 227},
                        {"Mock Hopper", 90, 227},
                        {"Mock Ampere", 86, 99},
                        {"Mock Turing", 75, 64},
                        {"Mock Future", 131, 200}};

std::array<CUctx_st, std::size(gpus)> primaries{{{0}, {1}, {2}, {3}, {4}}}, others = primaries;
thread_local std::vector<CUcontext> contexts;
thread_local CUstreamCaptureMode captureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;
thread_local int captures = 0;
std::map<CUdeviceptr, Allocation> allocations;
std::recursive_mutex mutex; ///< Tuning loads code from several threads.
std::array<std::uint64_t, 2> instructionsAtEvents;
CUstream recorded; ///< The stream of the last event.

/// A non-blocking stream's launch, which runs only when something waits for it.
struct Pending {
  CUstream stream;
  CUcontext context, alsoAwaitedBy;
  std::function<CUresult(CUstream)> launch;
};
std::vector<Pending> pending;

void finish(auto isAwaited) {
  for (Pending &each : std::exchange(pending, {})) {
    if (!isAwaited(each)) {
      pending.push_back(std::move(each));
      continue;
    }
    contexts.push_back(each.context);
    each.launch(nullptr);
    contexts.pop_back();
  }
}

/// Null for a default stream. The driver may crash on a stream that a reset has destroyed.
CUstream created(CUstream stream) {
  if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
    return nullptr;
  if (stream->contextId != stream->context->id)
    std::abort();
  return stream;
}
CUgraph captureOf(CUstream stream) { return created(stream) ? stream->capture : nullptr; }

/// Runs `body`, unless the test made this function fail or it lacks the context that it needs.
CUresult perform(const char *function, bool needsContext, auto body) {
  std::lock_guard lock(mutex);
  if (mockState().failing == function)
    return mockState().failure;
  if (needsContext && contexts.empty())
    return CUDA_ERROR_INVALID_CONTEXT;
  if (needsContext && contexts.back()->isReset)
    return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  body();
  return CUDA_SUCCESS;
}
/// As the driver does, it refuses what might wait or allocate while this thread captures.
bool isUnsafe() { return captures > 0 && captureMode != CU_STREAM_CAPTURE_MODE_RELAXED; }

#define ANYWHERE(...) return perform(__func__, false, [&] { __VA_ARGS__; })
#define IN_CONTEXT(...) return perform(__func__, true, [&] { __VA_ARGS__; })

/// The bytes of each of a kernel's `parameters`, whose sizes its declarations give.
std::vector<std::string> copyParameters(const std::string &ptx, void **parameters) {
  std::vector<std::string> values;
  std::size_t entry = ptx.find(".entry"), end = ptx.find(')', entry);
  for (std::size_t at = entry; (at = ptx.find(".param ", at + 1)) < end;) {
    std::string line = ptx.substr(at, ptx.find('\n', at) - at);
    std::size_t bytes = line.find("[128]") != std::string::npos
                            ? 128
                            : std::stoi(line.substr(line.find_first_of("0123456789"))) / 8;
    values.emplace_back(static_cast<const char *>(parameters[values.size()]), bytes);
  }
  return values;
}

} // namespace

MockState &mockState() {
  static MockState state;
  return state;
}
CUcontext mockContext(CUdevice device) { return &others.at(device); }

CUresult cuInit(unsigned) {
  return std::getenv("MOCK_CUDA_NO_GPU") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}
CUresult cuDriverGetVersion(int *version) { ANYWHERE(*version = mockState().version); }
CUresult cuGetErrorName(CUresult error, const char **name) {
  ANYWHERE(*name = error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : nullptr);
}
CUresult cuGetErrorString(CUresult, const char **text) { ANYWHERE(*text = "a mock's error"); }

CUresult cuDeviceGetCount(int *count) { ANYWHERE(*count = primaries.size()); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { ANYWHERE(*device = ordinal); }
CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  ANYWHERE(std::strncpy(name, gpus[device].name, size));
}
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  const Gpu &gpu = gpus[device];
  std::map<CUdevice_attribute, int> values{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu.capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu.capability % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 2},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, !mockState().lacksPools},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1000},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 512},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 100000},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 1024 * gpu.sharedKilobytes}};
  ANYWHERE(*value = values.at(attribute));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  ANYWHERE(*context = &primaries.at(device); (*context)->isReset = false);
}
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  ANYWHERE(primaries.at(device).isReset = true; ++primaries[device].id;
           std::erase_if(allocations, [&](auto &each) { return each.second.device == device; }));
}
// The version that every driver has.
#undef cuCtxCreate
extern "C" CUresult cuCtxCreate_v2(CUcontext *context, unsigned,
                                   CUdevice device) { // NOLINT(readability-identifier-naming)
  return cuCtxPushCurrent(*context = mockContext(device));
}
CUresult cuCtxDestroy(CUcontext) { ANYWHERE(); }
CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
  std::lock_guard lock(mutex);
  if (context->isReset)
    return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  ANYWHERE(*id = context->id);
}
CUresult cuCtxSynchronize() {
  if (captures > 0)
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  auto isOurs = [](const Pending &each) {
    return each.context == contexts.back() || each.alsoAwaitedBy == contexts.back();
  };
  IN_CONTEXT(finish(isOurs));
}
CUresult cuCtxGetCurrent(CUcontext *context) {
  ANYWHERE(*context = contexts.empty() ? nullptr : contexts.back());
}
CUresult cuCtxGetDevice(CUdevice *device) { IN_CONTEXT(*device = contexts.back()->device); }
CUresult cuCtxPushCurrent(CUcontext context) { ANYWHERE(contexts.push_back(context)); }
CUresult cuCtxPopCurrent(CUcontext *) { IN_CONTEXT(contexts.pop_back()); }

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  IN_CONTEXT(*address = CUdeviceptr(std::aligned_alloc(256, (bytes + 255) / 256 * 256));
             allocations[*address] = {bytes, contexts.back()->device}; ++mockState().allocations);
}
CUresult cuMemFree(CUdeviceptr address) {
  IN_CONTEXT(allocations.at(address); mockState().allocations -= allocations.erase(address);
             std::free(reinterpret_cast<void *>(address)));
}
CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
  if (isUnsafe())
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (mockState().lacksPools)
    return CUDA_ERROR_NOT_SUPPORTED;
  ANYWHERE(*pool = CUmemoryPool(&primaries.at(properties->location.id)); ++mockState().pools);
}
CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void *value) {
  if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    return CUDA_ERROR_INVALID_VALUE;
  ANYWHERE(mockState().poolKeeps = *static_cast<cuuint64_t *>(value));
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool,
                                 CUstream stream) {
  IN_CONTEXT(cuMemAlloc(address, bytes); ++mockState().borrowed; mockState().borrowStream = stream);
}
/// Only in a capture. The address is reserved, and is unknown and unreadable until the graph runs.
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) {
  void *start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  auto allocate = [=, device = stream->context->device](CUstream) {
    std::lock_guard lock(mutex);
    mprotect(start, bytes, PROT_READ | PROT_WRITE);
    allocations[CUdeviceptr(start)] = {bytes, device};
    return CUDA_SUCCESS;
  };
  IN_CONTEXT(*address = CUdeviceptr(start); stream->capture->launches.emplace_back(allocate));
}
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  std::lock_guard lock(mutex);
  auto forget = [=](CUstream) {
    std::lock_guard later(mutex);
    allocations.erase(address);
    return CUDA_SUCCESS;
  };
  if (captureOf(stream) && !allocations.contains(address))
    IN_CONTEXT(stream->capture->launches.emplace_back(forget));
  IN_CONTEXT(cuMemFree(address); --mockState().borrowed; mockState().returnStream = stream);
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  IN_CONTEXT(std::memcpy(reinterpret_cast<void *>(to), from, bytes));
}
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
  IN_CONTEXT(std::memcpy(to, reinterpret_cast<void *>(from), bytes));
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  IN_CONTEXT(std::memcpy(reinterpret_cast<void *>(to), reinterpret_cast<void *>(from), bytes));
}
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address) {
  std::lock_guard lock(mutex);
  ++mockState().lookups;
  for (auto [start, allocation] : allocations)
    for (unsigned i = 0; address - start < allocation.bytes && i < count; ++i)
      if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
        *static_cast<CUdeviceptr *>(values[i]) = start;
      else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        *static_cast<std::size_t *>(values[i]) = allocation.bytes;
      else
        *static_cast<int *>(values[i]) =
            attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE      ? CU_MEMORYTYPE_DEVICE
            : attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ? allocation.device
                                                                   : 0;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  IN_CONTEXT(*stream = new CUstream_st{contexts.back(), contexts.back()->id,
                                       flags == CU_STREAM_NON_BLOCKING});
}
CUresult cuStreamDestroy(CUstream stream) { ANYWHERE(delete created(stream)); }
CUresult cuStreamSynchronize(CUstream stream) {
  ANYWHERE(finish([own = created(stream)](const Pending &each) { return each.stream == own; }));
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent, unsigned) {
  ANYWHERE(for (Pending &each : pending) if (each.stream == recorded) each.alsoAwaitedBy =
               stream->context);
}
CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
  ANYWHERE(*context = created(stream)->context);
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  ANYWHERE(*status =
               captureOf(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE);
}
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  ANYWHERE(std::swap(*mode, captureMode));
}
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  ANYWHERE(stream->capture = new CUgraph_st; ++captures; ++mockState().graphs);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  if (!stream->capture)
    return CUDA_ERROR_ILLEGAL_STATE;
  ANYWHERE(*graph = std::exchange(stream->capture, nullptr); --captures);
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec *ready, CUgraph graph, unsigned long long) {
  IN_CONTEXT(*ready = CUgraphExec(new CUgraph_st(*graph)); ++mockState().graphs);
}
CUresult cuGraphDestroy(CUgraph graph) { ANYWHERE(delete graph; --mockState().graphs); }
CUresult cuGraphExecDestroy(CUgraphExec ready) { return cuGraphDestroy(CUgraph(ready)); }
CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
  for (const auto &launch : CUgraph(ready)->launches)
    if (CUresult failure = launch(stream))
      return failure;
  return CUDA_SUCCESS;
}
CUresult cuEventCreate(CUevent *, unsigned) { IN_CONTEXT(); }
CUresult cuEventDestroy(CUevent) { ANYWHERE(); }
CUresult cuEventRecord(CUevent, CUstream stream) {
  ANYWHERE(recorded = stream;
           instructionsAtEvents = {instructionsAtEvents[1], mockState().instructions});
}
// The first version of this symbol, which is the one that every driver has.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float *milliseconds, CUevent, CUevent) {
  auto [start, stop] = instructionsAtEvents;
  ANYWHERE(*milliseconds = 1.5F + mockState().millisecondsPerInstruction * float(stop - start));
}

// A library, its kernel and its function are all one object.
CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *, void **values,
                           unsigned, CUlibraryOption *, void **, unsigned) {
  std::lock_guard lock(mutex);
  if (isUnsafe())
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (mockState().failing == __func__)
    std::strncpy(static_cast<char *>(values[0]), "the assembler's log", std::size_t(values[1]));
  mockState().ptx = static_cast<const char *>(code);
  ANYWHERE(*library = CUlibrary(new CUkern_st{static_cast<const char *>(code)});
           ++mockState().loads; ++mockState().libraries);
}
CUresult cuLibraryUnload(CUlibrary library) {
  ANYWHERE(delete CUkernel(library); --mockState().libraries);
}
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
  ANYWHERE(*kernel = CUkernel(library); (*kernel)->name = name);
}
CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
  IN_CONTEXT(*function = CUfunction(kernel));
}
CUresult cuKernelSetAttribute(CUfunction_attribute, int value, CUkernel kernel, CUdevice) {
  ANYWHERE(kernel->sharedBytes = value);
}

CUresult cuOccupancyMaxPotentialClusterSize(int *blocks, CUfunction, const CUlaunchConfig *) {
  IN_CONTEXT(*blocks = mockState().largestCluster);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *extents, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *, CUtensorMapInterleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill) {
  using enum driver::TensorMapSpec::Number;
  auto [bytes, number] = type == CU_TENSOR_MAP_DATA_TYPE_FLOAT16    ? std::pair(2, F16)
                         : type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 ? std::pair(2, BF16)
                         : type == CU_TENSOR_MAP_DATA_TYPE_FLOAT32  ? std::pair(4, F32)
                         : type == CU_TENSOR_MAP_DATA_TYPE_UINT64 ? std::pair(8, Unsigned)
                                                                  : std::pair(1 << type, Unsigned);
  auto encoded = sim::Simulator().encode({driver::Address(address),
                                          bytes,
                                          {extents, extents + rank},
                                          {strides, strides + rank - 1},
                                          {box, box + rank},
                                          swizzle ? 16 << swizzle : 0,
                                          number});
  if (!encoded)
    return CUDA_ERROR_INVALID_VALUE;
  IN_CONTEXT(std::memcpy(map->opaque, encoded->bytes.data(), sizeof(*map)));
}

CUresult cuTensorMapReplaceAddress(CUtensorMap *map, void *address) {
  auto base = driver::Address(address);
  if (base % 16)
    return CUDA_ERROR_INVALID_VALUE;
  char *bytes = reinterpret_cast<char *>(map->opaque);
  IN_CONTEXT(std::memcpy(bytes + offsetof(sim::TensorMapFields, base), &base, sizeof(base)));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **) {
  std::lock_guard lock(mutex);
  const CUkern_st &kernel = *CUkernel(function);
  std::vector<std::string> values = copyParameters(kernel.ptx, parameters);
  std::size_t count = values.size();
  std::vector attributes(config->attrs, config->attrs + config->numAttrs);
  mockState().launchedAsDependent =
      std::ranges::count(attributes, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                         &CUlaunchAttribute::id) > 0;
  if (CUstream own = created(config->hStream); own && (own->capture || own->isNonBlocking)) {
    auto later = [=, saved = *config](CUstream stream) mutable {
      std::vector<void *> pointers(count);
      std::ranges::transform(values, pointers.begin(), [](auto &each) { return each.data(); });
      saved.hStream = stream;
      saved.attrs = attributes.data();
      return cuLaunchKernelEx(&saved, function, pointers.data(), nullptr);
    };
    if (own->capture)
      IN_CONTEXT(own->capture->launches.emplace_back(later));
    IN_CONTEXT(pending.push_back({own, own->context, nullptr, later}));
  }
  if (mockState().skipsKernels)
    IN_CONTEXT(++mockState().launches);
  std::vector<driver::Region> regions;
  regions.reserve(allocations.size());
  for (auto [start, allocation] : allocations)
    regions.push_back({"an allocation", start, allocation.bytes, true, /*settled=*/true});
  const Gpu &gpu = gpus[contexts.back()->device];
  sim::Simulator simulator(
      {.computeCapability = gpu.capability, .sharedBytesPerBlock = 1024 * gpu.sharedKilobytes});
  auto loaded = simulator.load(kernel.ptx, kernel.name, kernel.sharedBytes);
  driver::Launch launch{{config->gridDimX, config->gridDimY, 1},
                        {config->blockDimX, config->blockDimY, 1},
                        {1, 1, 1},
                        config->sharedMemBytes,
                        {parameters, count},
                        regions};
  for (const CUlaunchAttribute &attribute : attributes)
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      launch.cluster[1] = attribute.value.clusterDim.y;
  mockState().launchCluster = launch.cluster[1];
  Status status = loaded ? (*loaded)->launch(launch, nullptr) : loaded.error();
  mockState().instructions += simulator.lastCounters().instructions;
  std::fputs(simulator.takeOutput().c_str(), stdout);
  // As with a real driver, a failed assertion shows at the next wait.
  if (!status && status.error().code == ErrorCode::Program) {
    std::fputs((status.error().message + "\n").c_str(), stderr);
    mockState().failing = "cuStreamSynchronize";
    mockState().failure = CUDA_ERROR_ASSERT;
  } else if (!status)
    return CUDA_ERROR_LAUNCH_FAILED;
  IN_CONTEXT(mockState().launchContext = contexts.back();
             mockState().launchStream = config->hStream; ++mockState().launches);
}
CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned, unsigned, unsigned threads,
                        unsigned rows, unsigned, unsigned sharedBytes, CUstream stream,
                        void **parameters, void **extra) {
  CUlaunchConfig config{blocks, 1, 1, threads, rows, 1, sharedBytes, stream};
  return cuLaunchKernelEx(&config, function, parameters, extra);
}
