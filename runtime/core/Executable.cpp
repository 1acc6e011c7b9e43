//===- Executable.cpp - Launches a PTX kernel through a driver ------------===//
#include "runtime/core/Executable.h"

#include "runtime/core/Message.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tilec::core {

using manifest::Parameter;

namespace {

/// Its base is left at an address that no tensor has.
driver::TensorMapSpec describeTensorMap(const Parameter &parameter, const Tensor &tensor) {
  driver::TensorMapSpec spec{~driver::Address{0}, bytesOf(tensor.type)};
  spec.box.assign(parameter.box.begin(), parameter.box.end());
  spec.extents.reserve(parameter.axes.size());
  spec.strideBytes.reserve(parameter.axes.size());
  spec.swizzleBytes = parameter.swizzleBytes;
  using Number = driver::TensorMapSpec::Number;
  spec.number = tensor.type == manifest::ElementType::F16    ? Number::F16
                : tensor.type == manifest::ElementType::BF16 ? Number::BF16
                : tensor.type == manifest::ElementType::F32  ? Number::F32
                                                             : Number::Unsigned;
  for (int axis : parameter.axes) {
    // The stride of an axis of one element is never used and may be anything, but must be legal.
    if (!spec.extents.empty())
      spec.strideBytes.push_back(tensor.shape[axis] > 1 ? tensor.strides[axis] * spec.elementBytes
                                                        : 16);
    spec.extents.push_back(tensor.shape[axis]);
  }
  return spec;
}

/// The value of any parameter but a tensor map, in the low bits.
std::uint64_t wordOf(const Parameter &parameter, const Call &call) {
  switch (parameter.kind) {
  case Parameter::Kind::Pointer:
    return call.arguments[parameter.index].tensor->data;
  case Parameter::Kind::Stride:
    return call.arguments[parameter.index].tensor->strides[parameter.axis];
  case Parameter::Kind::Dimension:
    return call.dimensions[parameter.index];
  case Parameter::Kind::NumPrograms:
    return call.grid[parameter.axis];
  case Parameter::Kind::Order:
    return call.order;
  default:
    return call.arguments[parameter.index].bits;
  }
}

/// Without its parameters and regions.
driver::Launch launchOf(const manifest::Kernel &kernel, std::int64_t blocks) {
  return {.grid = {std::uint32_t(blocks), std::uint32_t(kernel.cluster), 1},
          .block = {std::uint32_t(kernel.threads), std::uint32_t(kernel.packed), 1},
          .cluster = {1, std::uint32_t(kernel.cluster), 1},
          .sharedBytes = std::uint32_t(kernel.sharedBytes),
          .dependentLaunch = kernel.dependentLaunch};
}

/// A driver knows only a kernel's symbol, such as `layer_26_jit`. This puts the name of its entry
/// in each error instead.
class NamedFunction final : public driver::Function {
public:
  NamedFunction(const std::string &symbol, const std::string &entry)
      : symbol(concat("`", symbol, "`")), entry(concat("`", entry, "`")) {}

  Status load(driver::Driver &driver, std::string_view ptx, const manifest::Kernel &kernel) {
    auto loaded = named(driver.load(ptx, kernel.symbol, kernel.sharedBytes));
    TILE_TRY(loaded);
    function = std::move(*loaded);
    return {};
  }
  Status launch(const driver::Launch &launch, driver::Stream stream) override {
    return named(function->launch(launch, stream));
  }
  Expected<int> largestCluster(const driver::Launch &launch) override {
    return named(function->largestCluster(launch));
  }

private:
  template <typename Result>
  Result named(Result result) const {
    return result ? std::move(result) : Result(rename(result.error()));
  }
  Error rename(Error error) const {
    std::string &text = error.message;
    // A failed `assert` has the user's own words.
    for (std::size_t at = 0;
         error.code != ErrorCode::Program && (at = text.find(symbol, at)) != std::string::npos;
         at += entry.size())
      text.replace(at, symbol.size(), entry);
    return error;
  }

  std::string symbol, entry;
  std::unique_ptr<driver::Function> function;
};

class LoadedKernel final : public Executable {
public:
  LoadedKernel(driver::Driver &driver, const manifest::Kernel &kernel,
               std::unique_ptr<driver::Function> function)
      : Executable(kernel.facts), driver(driver), kernel(kernel), function(std::move(function)) {}

  Status run(const Call &call, driver::Stream stream) const override {
    Packed packed;
    TILE_TRY(pack(call, packed));
    return packed.run(stream);
  }

  Status pack(const Call &call, Packed &packed) const override {
    bool isNew = !packed.function;
    if (isNew)
      layOut(call, packed);
    auto word = packed.words.begin();
    std::size_t map = 0;
    for (const Parameter &parameter : kernel.parameters) {
      if (parameter.kind != Parameter::Kind::TensorMap) {
        *word++ = wordOf(parameter, call);
        continue;
      }
      const BoundArgument &argument = call.arguments[parameter.index];
      driver::TensorMapSpec &spec = packed.specs[map++];
      if (std::exchange(spec.base, argument.tensor->data) == argument.tensor->data)
        continue;
      auto encoded = isNew ? driver.encode(spec) : driver.rebase(packed.maps[map - 1], spec);
      if (!encoded)
        return Error{encoded.error().code,
                     concat("argument `", argument.name(), "`: ", encoded.error().message)};
      packed.maps[map - 1] = *encoded;
    }
    auto region = packed.regions.begin();
    for (const BoundArgument &argument : call.arguments)
      if (argument.tensor)
        region++->begin = argument.tensor->span().first;
    return {};
  }

private:
  /// All that does not depend on an address.
  void layOut(const Call &call, Packed &packed) const {
    // No item may move once it is pointed to.
    std::size_t maps =
        std::ranges::count(kernel.parameters, Parameter::Kind::TensorMap, &Parameter::kind);
    packed.words.reserve(kernel.parameters.size() - maps);
    packed.maps.reserve(maps);
    packed.specs.reserve(maps);
    packed.pointers.reserve(kernel.parameters.size());
    for (const Parameter &parameter : kernel.parameters)
      if (parameter.kind == Parameter::Kind::TensorMap) {
        packed.specs.push_back(
            describeTensorMap(parameter, *call.arguments[parameter.index].tensor));
        packed.pointers.push_back(&packed.maps.emplace_back());
      } else {
        packed.pointers.push_back(&packed.words.emplace_back());
      }

    packed.regions.reserve(call.arguments.size());
    for (const BoundArgument &argument : call.arguments)
      if (argument.tensor) {
        auto [begin, end] = argument.tensor->span();
        packed.regions.push_back(
            {argument.name(), begin, end - begin, argument.written(), argument.settled});
      }

    std::int64_t blocks =
        std::min<std::int64_t>((call.programs + kernel.packed - 1) / kernel.packed, INT32_MAX);
    const driver::Properties &gpu = driver.properties();
    if (std::int64_t each = std::min(kernel.residentBlocks, gpu.blocksPerMultiprocessor))
      blocks = std::min(blocks, each * gpu.multiprocessors);
    packed.function = function.get();
    packed.launch = launchOf(kernel, blocks);
    packed.launch.parameters = packed.pointers;
    packed.launch.regions = packed.regions;
    packed.launch.dependentLaunch &= !call.startsLate;
    packed.launch.isIndependent = call.order & manifest::joinsPrevious;
    packed.launch.ofFunc = call.ofFunc;
  }

  driver::Driver &driver;
  manifest::Kernel kernel;
  std::unique_ptr<driver::Function> function;
};

} // namespace

Expected<std::shared_ptr<Executable>> loadKernel(driver::Driver &driver, std::string_view ptx,
                                                 const manifest::Kernel &kernel,
                                                 const std::string &entry, int *largestCluster) {
  if (const driver::Properties &gpu = driver.properties();
      kernel.sharedBytes > gpu.sharedBytesPerBlock)
    return wrongArgument("`", entry, "` needs ", kernel.sharedBytes,
                         " bytes of shared memory, but ", gpu.name, " has ",
                         gpu.sharedBytesPerBlock, "; leave the target to Tile");
  auto function = std::make_unique<NamedFunction>(kernel.symbol, entry);
  TILE_TRY(function->load(driver, ptx, kernel));
  if (kernel.cluster > 1) {
    // A part of a GPU may have too few multiprocessors in one place.
    Expected<int> most = function->largestCluster(launchOf(kernel, 1));
    TILE_TRY(most);
    if (*most < kernel.cluster) {
      int fits = int(std::bit_floor(unsigned(std::max(*most, 1))));
      if (largestCluster)
        *largestCluster = fits;
      return Error{ErrorCode::Device,
                   concat("`", entry, "` needs clusters of ", kernel.cluster, " blocks, but ",
                          driver.properties().name, " has room for ", *most,
                          "; compile it with `--hint cluster=", fits, "`")};
    }
  }
  return std::shared_ptr<Executable>(
      std::make_shared<LoadedKernel>(driver, kernel, std::move(function)));
}

} // namespace tilec::core
