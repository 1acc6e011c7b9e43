//===- Simulator.cpp - The driver interface, and the launches it refuses --===//
#include "simulator/Simulator.h"

#include "simulator/TensorMap.h"
#include "simulator/machine/Machine.h"

#include <algorithm>
#include <cfenv>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

namespace tilec::sim {

struct Simulator::State {
  Options options;
  driver::Properties properties;
  std::mutex mutex; ///< Held for a whole launch.
  Counters counters;
  std::string output;
};

namespace {

constexpr int sharedBytesUnasked = 48 * 1024;
constexpr std::uint64_t registersPerMultiprocessor = 65536;

/// The one place where exceptions become errors.
template <typename Result, typename Body>
Result guarded(Body body) {
  try {
    return body();
  } catch (const FailedAssertion &failure) {
    return Error{ErrorCode::Program, failure.what()};
  } catch (const Fault &fault) {
    return Error{ErrorCode::Device, fault.what()};
  } catch (const std::bad_alloc &) {
    return Error{ErrorCode::Device, "the simulator ran out of memory"};
  } catch (const std::exception &error) {
    return Error{ErrorCode::Internal, text("the simulator failed: ", error.what())};
  }
}

/// Keeps the caller's rounding mode and flushing of subnormals away from the kernel.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

private:
  std::fenv_t saved;
};

std::optional<Extents> directive(const Program &program, const std::string &name) {
  auto found = program.directives.find(name);
  if (found == program.directives.end())
    return std::nullopt;
  Extents extents{1, 1, 1};
  std::copy_n(found->second.begin(), std::min<size_t>(found->second.size(), 3), extents.begin());
  return extents;
}

std::string spell(const Extents &e) { return text(e[0], " x ", e[1], " x ", e[2]); }

/// The most that `ptxas` may give each thread at the start.
int registersPerThread(const Program &program, const driver::Launch &launch) {
  if (auto limit = directive(program, ".maxnreg"))
    return int((*limit)[0]);
  std::uint64_t threads = volume(directive(program, ".maxntid").value_or(launch.block));
  std::uint64_t blocks = directive(program, ".minnctapersm").value_or(Extents{1})[0];
  threads = (threads + 127) / 128 * 128 * std::max<std::uint64_t>(blocks, 1);
  return int(std::min<std::uint64_t>(registersPerMultiprocessor / threads / 8 * 8, 256));
}

void checkLaunch(const Program &program, const driver::Launch &launch, std::uint32_t sharedAsked) {
  auto require = [&](bool holds, const auto &...what) {
    if (!holds)
      throw Fault(text("the driver would refuse this launch of `", program.name, "`: ", what...));
  };
  auto fits = [](const Extents &e, const Extents &limit) {
    return e[0] - 1 < limit[0] && e[1] - 1 < limit[1] && e[2] - 1 < limit[2];
  };
  const Extents &grid = launch.grid, &block = launch.block, &cluster = launch.cluster;
  require(fits(grid, {0x7fffffff, 65535, 65535}), "the grid is ", spell(grid));
  require(fits(block, {1024, 1024, 64}) && volume(block) <= 1024, "the block is ", spell(block));
  require(fits(cluster, {8, 8, 8}) && volume(cluster) <= 8, "the cluster is ", spell(cluster));
  require(grid[0] % cluster[0] == 0 && grid[1] % cluster[1] == 0 && grid[2] % cluster[2] == 0,
          "the cluster ", spell(cluster), " does not divide the grid ", spell(grid));
  if (auto most = directive(program, ".maxntid"))
    require(volume(block) <= volume(*most), "the block is ", spell(block), ", and `.maxntid` is ",
            spell(*most));
  if (auto exact = directive(program, ".reqntid"))
    require(block == *exact, "the block is ", spell(block), ", and `.reqntid` is ", spell(*exact));
  if (auto exact = directive(program, ".reqnctapercluster"))
    require(cluster == *exact, "the cluster is ", spell(cluster), ", and `.reqnctapercluster` is ",
            spell(*exact));
  std::uint64_t fixed = program.dynamicSharedStart - sharedStart;
  require(launch.sharedBytes <= sharedAsked || fixed + launch.sharedBytes <= sharedBytesUnasked,
          "it asks for ", launch.sharedBytes, " bytes of shared memory, and was loaded for ",
          sharedAsked);
  require(launch.parameters.size() == program.parameters.size(), "it has ",
          launch.parameters.size(), " parameters, and the kernel takes ",
          program.parameters.size());
  require(std::ranges::count(launch.parameters, nullptr) == 0, "a parameter is missing");
}

class Kernel final : public driver::Function {
public:
  Kernel(std::shared_ptr<Simulator::State> state, std::unique_ptr<Program> program,
         std::uint32_t sharedBytes)
      : state(std::move(state)), program(std::move(program)), sharedBytes(sharedBytes) {}

  Status launch(const driver::Launch &given, driver::Stream) override {
    return guarded<Status>([&] {
      std::lock_guard lock(state->mutex);
      DefaultFloatEnvironment environment;
      state->counters = {};
      state->output.clear();

      driver::Launch launch = given;
      if (launch.cluster == Extents{1, 1, 1})
        launch.cluster = directive(*program, ".reqnctapercluster").value_or(launch.cluster);
      checkLaunch(*program, launch, sharedBytes);

      Machine machine{*program, launch, state->counters, state->output};
      machine.multiprocessors = state->options.multiprocessors;
      machine.parameters.resize(program->parameterBytes);
      for (size_t i = 0; i < launch.parameters.size(); ++i)
        std::copy_n(static_cast<const std::byte *>(launch.parameters[i]),
                    program->parameters[i].bytes,
                    machine.parameters.begin() + program->parameters[i].offset);
      machine.regions.assign(launch.regions.begin(), launch.regions.end());
      machine.regions.insert(machine.regions.end(), program->variables.begin(),
                             program->variables.end());
      machine.registersPerThread = registersPerThread(*program, launch);
      runGrid(machine, state->options);
      judgeRacyReads(machine, state->options);
      return Status();
    });
  }

private:
  std::shared_ptr<Simulator::State> state;
  std::unique_ptr<Program> program;
  std::uint32_t sharedBytes;
};

} // namespace

std::vector<std::pair<std::string_view, std::uint64_t>> namedValues(const Counters &counters) {
  return {{"global_load_bytes", counters.globalLoadBytes},
          {"global_store_bytes", counters.globalStoreBytes},
          {"global_load_sectors", counters.globalLoadSectors},
          {"global_store_sectors", counters.globalStoreSectors},
          {"shared_accesses", counters.sharedAccesses},
          {"bank_conflicts", counters.bankConflicts},
          {"tensor_core_flops", counters.tensorCoreFlops},
          {"bulk_copies", counters.bulkCopies},
          {"async_load_bytes", counters.asyncLoadBytes},
          {"atomics", counters.atomics},
          {"barriers", counters.barriers},
          {"instructions", counters.instructions}};
}

std::uint64_t seedFromEnvironment() {
  const char *value = std::getenv("TILE_SIM_SEED");
  std::string_view digits = value ? value : "";
  std::uint64_t seed = 0;
  auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), seed);
  if (error != std::errc() || end != digits.data() + digits.size())
    for (unsigned char c : digits)
      seed = seed * 131 + c;
  return seed;
}

Simulator::Simulator(const Options &options) : state(std::make_shared<State>()) {
  state->options = options;
  state->properties = {"Tile simulator", options.computeCapability,
                       std::max(options.multiprocessors, 1), options.sharedBytesPerBlock};
}

const driver::Properties &Simulator::properties() const { return state->properties; }

Expected<std::unique_ptr<driver::Function>>
Simulator::load(std::string_view ptx, const std::string &kernel, std::uint32_t sharedBytes) {
  return guarded<Expected<std::unique_ptr<driver::Function>>>(
      [&]() -> std::unique_ptr<driver::Function> {
        std::unique_ptr<Program> program =
            parseKernel(ptx, kernel, state->properties.computeCapability);
        std::uint64_t total =
            std::uint64_t(sharedBytes) + program->dynamicSharedStart - sharedStart;
        std::uint64_t limit = state->properties.sharedBytesPerBlock;
        if (total > limit)
          throw Fault(text("the driver would refuse to load `", kernel, "`: it needs ", total,
                           " bytes of shared memory, and a block has ", limit));
        return std::make_unique<Kernel>(state, std::move(program), sharedBytes);
      });
}

Expected<driver::TensorMap> Simulator::encode(const driver::TensorMapSpec &spec) {
  return guarded<Expected<driver::TensorMap>>([&] { return encodeTensorMap(spec); });
}

Counters Simulator::lastCounters() const {
  std::lock_guard lock(state->mutex);
  return state->counters;
}

std::string Simulator::takeOutput() {
  std::lock_guard lock(state->mutex);
  return std::exchange(state->output, {});
}

} // namespace tilec::sim
