//===- CudaDevice.cpp - A GPU as a device ---------------------------------===//
#include "runtime/cuda/CudaDevice.h"

#include "runtime/core/Message.h"
#include "runtime/cuda/CudaStream.h"
#include "runtime/cuda/WorkspacePool.h"

#include <charconv>
#include <mutex>
#include <sys/uio.h>
#include <unistd.h>

namespace tilec::cuda {
namespace {

using core::concat;
using driver::Address;

CUstream native(driver::Stream stream) { return static_cast<CUstream>(stream); }

/// The system says so, where reading it would crash. Addresses that CUDA has reserved are not.
bool isReadableByHost(Address address) {
  char byte = 0;
  iovec to{&byte, 1}, from{reinterpret_cast<void *>(address), 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

class CudaDevice final : public core::Device {
public:
  CudaDevice(int ordinal, std::unique_ptr<CudaDriver> opened)
      : Device(concat("cuda:", ordinal), opened->properties().name), ordinal(ordinal),
        gpu(std::move(opened)), cu(gpu->cu), workspaces(*gpu) {}

  driver::Driver *driver() override { return gpu.get(); }
  bool isGpu() const override { return true; }

  Expected<std::unique_ptr<core::Stream>> createStream() override {
    return cuda::createStream(*gpu);
  }

  bool settle(driver::Stream stream) override {
    auto wait = [&] { return cu.check(cu.cuStreamSynchronize(native(stream)), "wait"); };
    return !gpu->isCapturing(native(stream)) && gpu->inContextOf(native(stream), wait);
  }

  Status synchronize() override {
    auto finish = [&]() -> Status {
      CUresult result = cu.cuCtxSynchronize();
      if (result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
        return Error{ErrorCode::Device,
                     concat("cannot wait for ", name,
                            " while one of its streams is being captured; "
                            "copy or tune before the capture begins, or after it ends")};
      return cu.check(result, "finish the GPU's work");
    };
    // The default stream's context is the caller's own, if that is on this GPU.
    if (Expected<CUcontext> context = gpu->contextFor(nullptr); context && *context != gpu->primary)
      TILE_TRY(finish());
    return gpu->inPrimary(finish);
  }

  std::uint64_t epoch() const override {
    Expected<ContextId> id = gpu->activate();
    return id ? *id : 0;
  }
  bool hasEnded(std::uint64_t epoch) const override { return gpu->hasEnded(epoch); }

  Expected<Address> allocate(std::size_t bytes) override {
    return gpu->inPrimary([&]() -> Expected<Address> {
      CUdeviceptr address = 0;
      TILE_TRY(
          cu.check(cu.cuMemAlloc(&address, bytes), concat("allocate ", bytes, " bytes on ", name)));
      ++gpu->allocations;
      return Address{address};
    });
  }
  void release(Address address) override {
    ContextScope scope(cu, gpu->primary);
    BesideCapture beside(cu);
    cu.cuMemFree(address);
    --gpu->allocations;
  }
  Expected<Address> borrow(std::size_t bytes, driver::Stream stream) override {
    return workspaces.borrow(bytes, native(stream));
  }
  void giveBack(Address address, driver::Stream stream) override {
    workspaces.giveBack(address, native(stream));
  }

  Status write(Address to, const void *from, std::size_t bytes) override {
    return gpu->inPrimary([&]() -> Status {
      TILE_TRY(cu.check(cu.cuMemcpyHtoD(to, from, bytes), "copy to the GPU"));
      // That returns once the bytes are staged, and a non-blocking stream would not wait for them.
      return cu.check(cu.cuStreamSynchronize(CU_STREAM_LEGACY), "copy to the GPU");
    });
  }
  Status read(void *to, Address from, std::size_t bytes) override {
    return gpu->inPrimary(
        [&] { return cu.check(cu.cuMemcpyDtoH(to, from, bytes), "copy from the GPU"); });
  }
  Status copy(Address to, Address from, std::size_t bytes) override {
    return gpu->inPrimary(
        [&] { return cu.check(cu.cuMemcpyDtoD(to, from, bytes), "copy on the GPU"); });
  }

  Expected<core::AddressRange> checkPointer(const std::string &argument, const core::Tensor &tensor,
                                            core::Destination stream) const override {
    // An address that the driver does not know leaves these as they are, and is no error.
    unsigned memoryType = 0, managed = 0;
    int owner = 0;
    CUdeviceptr start = 0;
    std::size_t bytes = 0;
    std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                          CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void *, 5> values{&memoryType, &managed, &owner, &start, &bytes};
    TILE_TRY(cu.check(
        cu.cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(), tensor.data),
        "look up an argument's address"));
    if (memoryType == 0 && !isReadableByHost(tensor.data)) {
      // The driver does not know what a graph allocates until that graph is launched.
      if (!stream || gpu->isCapturing(native(*stream)))
        return core::AddressRange();
      return core::wrongArgument("argument `", argument,
                                 "` points to the host's memory or to freed memory, not to ", name);
    }
    if (!managed && memoryType != CU_MEMORYTYPE_DEVICE)
      return core::wrongArgument("argument `", argument, "` points to the host's memory, not to ",
                                 name);
    if (!managed && owner != ordinal)
      return core::wrongArgument("argument `", argument, "` is on cuda:", owner, ", not on ", name);
    return core::checkWithin(argument, tensor, {start, bytes});
  }

private:
  int ordinal;
  std::unique_ptr<CudaDriver> gpu;
  const Library &cu;
  WorkspacePool workspaces;
};

} // namespace

std::optional<int> ordinalIn(std::string_view name) {
  constexpr std::string_view prefix = "cuda:";
  if (!name.starts_with(prefix))
    return name == "cuda" ? std::optional(0) : std::nullopt;
  int ordinal = -1;
  const char *end = name.data() + name.size();
  bool isNumber = std::from_chars(name.data() + prefix.size(), end, ordinal).ptr == end;
  return isNumber && ordinal >= 0 ? std::optional(ordinal) : std::nullopt;
}

Expected<std::shared_ptr<core::Device>> openDevice(int ordinal) {
  Expected<const Library *> cu = Library::open();
  TILE_TRY(cu);
  static std::mutex mutex;
  static auto &devices = *new std::map<int, std::shared_ptr<core::Device>>();
  std::lock_guard lock(mutex);
  if (auto found = devices.find(ordinal); found != devices.end())
    return found->second;
  int count = 0;
  TILE_TRY((*cu)->check((*cu)->cuDeviceGetCount(&count), "count the GPUs"));
  if (ordinal >= count)
    return Error{ErrorCode::NoDevice,
                 concat("there is no cuda:", ordinal, "; the NVIDIA driver finds ", count,
                        count == 1 ? " GPU" : " GPUs")};
  auto gpu = CudaDriver::open(**cu, ordinal);
  TILE_TRY(gpu);
  return devices[ordinal] = std::make_shared<CudaDevice>(ordinal, std::move(*gpu));
}

Expected<std::shared_ptr<core::Device>> deviceOf(driver::Stream stream) {
  Expected<const Library *> cu = Library::open();
  TILE_TRY(cu);
  Expected<StreamOwner> owner = ownerOf(**cu, static_cast<CUstream>(stream));
  TILE_TRY(owner);
  return openDevice(owner->device);
}

} // namespace tilec::cuda
