//===- CudaDevice.cpp - A GPU as a device ---------------------------------===//
#include "runtime/cuda/CudaDevice.h"

#include "runtime/core/Message.h"
#include "runtime/cuda/CudaStream.h"

#include <charconv>
#include <mutex>

namespace tilec::cuda {
namespace {

using core::concat;
using driver::Address;

class CudaDevice final : public core::Device {
public:
  CudaDevice(int ordinal, const CudaDriver &gpu)
      : Device(concat("cuda:", ordinal), gpu.properties().name), ordinal(ordinal), gpu(gpu),
        cu(gpu.cu) {}

  driver::Driver *driver() override { return &gpu; }
  bool isGpu() const override { return true; }

  Expected<std::unique_ptr<core::Stream>> createStream() override {
    return cuda::createStream(gpu);
  }

  Expected<Address> allocate(std::size_t bytes) override {
    ContextScope scope(cu, gpu.primary);
    BesideCapture beside(cu);
    CUdeviceptr address = 0;
    TILE_TRY(
        cu.check(cu.cuMemAlloc(&address, bytes), concat("allocate ", bytes, " bytes on ", name)));
    return Address{address};
  }
  void release(Address address) override {
    ContextScope scope(cu, gpu.primary);
    BesideCapture beside(cu);
    cu.cuMemFree(address);
  }
  Expected<Address> borrow(std::size_t bytes, driver::Stream stream) override {
    Expected<CUcontext> context = gpu.contextFor(static_cast<CUstream>(stream));
    TILE_TRY(context);
    ContextScope scope(cu, *context);
    Expected<CUmemoryPool> from = workspacePool();
    TILE_TRY(from);
    CUdeviceptr address = 0;
    if (CUresult failure =
            cu.cuMemAllocFromPoolAsync(&address, bytes, *from, static_cast<CUstream>(stream)))
      return cu.check(failure, concat("allocate a workspace of ", bytes, " bytes on ", name))
          .error();
    return Address{address};
  }
  void giveBack(Address address, driver::Stream stream) override {
    Expected<CUcontext> context = gpu.contextFor(static_cast<CUstream>(stream));
    ContextScope scope(cu, context ? *context : gpu.primary);
    cu.cuMemFreeAsync(address, static_cast<CUstream>(stream));
  }
  Status write(Address to, const void *from, std::size_t bytes) override {
    ContextScope scope(cu, gpu.primary);
    TILE_TRY(cu.check(cu.cuMemcpyHtoD(to, from, bytes), "copy to the GPU"));
    // That returns once the bytes are staged, and a non-blocking stream would not wait for them.
    return cu.check(cu.cuStreamSynchronize(CU_STREAM_LEGACY), "copy to the GPU");
  }
  Status read(void *to, Address from, std::size_t bytes) override {
    ContextScope scope(cu, gpu.primary);
    return cu.check(cu.cuMemcpyDtoH(to, from, bytes), "copy from the GPU");
  }
  Status copy(Address to, Address from, std::size_t bytes) override {
    ContextScope scope(cu, gpu.primary);
    return cu.check(cu.cuMemcpyDtoD(to, from, bytes), "copy on the GPU");
  }

  Status checkPointer(const std::string &argument, const core::Tensor &tensor) const override {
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
    if (!managed && memoryType != CU_MEMORYTYPE_DEVICE)
      return core::wrongArgument("argument `", argument, "` points to the host's memory, not to ",
                                 name);
    if (!managed && owner != ordinal)
      return core::wrongArgument("argument `", argument, "` is on cuda:", owner, ", not on ", name);
    return bytes ? core::checkWithin(argument, tensor, start, bytes) : Status();
  }

private:
  /// The GPU's default pool gives its memory up at every wait, and is not ours to change.
  Expected<CUmemoryPool> workspacePool() {
    std::lock_guard lock(mutex);
    if (pool)
      return pool;
    CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                              .location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu.device}};
    BesideCapture beside(cu);
    constexpr std::string_view action = "create the pool for workspaces";
    CUmemoryPool created = nullptr;
    TILE_TRY(cu.check(cu.cuMemPoolCreate(&created, &properties), action));
    cuuint64_t kept = UINT64_MAX;
    TILE_TRY(cu.check(cu.cuMemPoolSetAttribute(created, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept),
                      action));
    return pool = created;
  }

  int ordinal;
  CudaDriver gpu;
  const Library &cu;
  std::mutex mutex;
  CUmemoryPool pool = nullptr;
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
  Expected<CudaDriver> gpu = CudaDriver::open(**cu, ordinal);
  TILE_TRY(gpu);
  return devices[ordinal] = std::make_shared<CudaDevice>(ordinal, *gpu);
}

Expected<std::shared_ptr<core::Device>> deviceOf(driver::Stream stream) {
  Expected<const Library *> cu = Library::open();
  TILE_TRY(cu);
  Expected<StreamOwner> owner = ownerOf(**cu, static_cast<CUstream>(stream));
  TILE_TRY(owner);
  return openDevice(owner->device);
}

} // namespace tilec::cuda
