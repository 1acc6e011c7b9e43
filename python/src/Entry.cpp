//===- Entry.cpp - A kernel or a func that Python calls -------------------===//
#include "Entry.h"

#include "Values.h"

#include <functional>
#include <utility>

namespace tilepy {
namespace {

constexpr std::size_t maxRecentCalls = 4096;

/// Arguments without data. A tensor that has strides also gets an address, far from the others
/// and above all that a process maps.
struct Examples {
  Examples(const Signature &signature, const nb::list &given)
      : values(given.size()), tensors(values.size()), shapes(values.size()),
        strides(values.size()) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const char *name = signature.arguments.at(i).name;
      nb::object example = given[i];
      if (!nb::isinstance<nb::tuple>(example)) {
        values[i] = readSetting(name, example).value;
        continue;
      }
      std::optional<TileType> type = readType(example[0]);
      if (!type)
        refuseArgument(name, "has an element type that Tile lacks");
      for (nb::handle extent : nb::object(example[1]))
        shapes[i].push_back(nb::cast<std::int64_t>(extent));
      tensors[i] = {.rank = int(shapes[i].size()), .type = *type, .shape = shapes[i].data()};
      values[i] = {TILE_VALUE_TENSOR, {.tensor = &tensors[i]}};
      if (nb::len(example) < 3)
        continue;
      for (nb::handle stride : nb::object(example[2]))
        strides[i].push_back(nb::cast<std::int64_t>(stride));
      tensors[i].strides = strides[i].data();
      tensors[i].data = reinterpret_cast<void *>((i + 256) << 44);
    }
  }

  std::vector<TileValue> values;
  std::vector<TileTensor> tensors;
  std::vector<std::vector<std::int64_t>> shapes, strides;
};

/// Whether a launch failed before it wrote anything.
bool isRefusal(const Owned<TileError> &error) {
  return error && tile_error_code(error.get()) == TILE_ERROR_ARGUMENT;
}

void refuseTracer(const Call &call, const std::string &method) {
  if (call.tracer)
    fail(TILE_ERROR_ARGUMENT,
         "`" + method + "` takes no argument that is being traced; call it outside the trace");
}

/// The text that `create` gives through its argument.
nb::str textFrom(Module &module, const auto &create) {
  Owned<TileText> text;
  module.run([&] {
    TileText *made = nullptr;
    TileError *error = create(&made);
    text.reset(made);
    return error;
  });
  return textOf(tile_text_data(text.get()));
}

nb::str emitStage(Module &module, TileEntry *entry, const char *stage,
                  std::span<const TileValue> values) {
  return textFrom(module,
                  std::bind_front(tile_entry_emit, entry, stage, values.data(), values.size()));
}

/// The type and the shape that argument `index` must have.
std::pair<TileType, std::vector<std::int64_t>> inferTensor(Module &module, TileEntry *entry,
                                                           std::span<const TileValue> values,
                                                           std::size_t index) {
  std::int32_t rank = 0;
  module.run(
      [&] { return tile_entry_infer_rank(entry, values.data(), values.size(), index, &rank); });
  TileType type{};
  std::vector<std::int64_t> shape(rank);
  module.run([&] {
    return tile_entry_infer(entry, values.data(), values.size(), index, &type, shape.data());
  });
  return {type, shape};
}

} // namespace

Entry::Entry(Module &module, const nb::str &name) : signature{readName(name), {}}, module(module) {
  TileEntry *plain = variantFor({});
  while (const TileArgumentInfo *argument = tile_entry_argument(plain, signature.arguments.size()))
    signature.arguments.push_back(*argument);
}

nb::object Entry::call(nb::handle self, nb::handle positional, nb::handle keywords) {
  Call call(module, signature, positional, keywords);
  if (call.tracer)
    return callPython(call.tracer->python.attr("trace"), self, positional,
                      keywords.is_valid() ? nb::borrow<nb::dict>(keywords) : nb::dict());
  if (nb::object outputs = call.beforeWriting(self, positional, keywords); outputs.is_valid())
    return outputs;
  std::string key = call.key();
  if (auto found = recent.find(key); found != recent.end()) {
    std::shared_ptr<const Ready> ready = found->second;
    for (const auto &[index, allocate] : ready->outputs)
      call.addOutput(index, callPython(allocate));
    Owned<TileError> error = launch(*ready, call);
    if (!isRefusal(error)) {
      module.raise(error);
      return call.outputs();
    }
    call.dropAddedOutputs();
  }

  std::shared_ptr<const Ready> ready = prepare(call);
  // Freeing a plan's allocators may run Python code, so it is left until the table is sound.
  decltype(recent) dropped;
  if (recent.size() >= maxRecentCalls)
    dropped.swap(recent);
  std::shared_ptr<const Ready> replaced = std::exchange(recent[key], ready);
  module.raise(launch(*ready, call));
  return call.outputs();
}

Owned<TileError> Entry::launch(const Ready &ready, Call &call) {
  const nb::object &allocate = ready.allocateWorkspace;
  bool pooled = allocate.is_none();
  void *workspace =
      allocate.is_valid() && !pooled ? call.addWorkspace(callPython(allocate)) : nullptr;
  const std::vector<TileValue> &values = call.values;
  // The simulator takes long, and the driver blocks when a stream's queue is full.
  auto run = [&] {
    TileError *error = pooled ? tile_entry_call(ready.variant, call.device, call.stream,
                                                values.data(), values.size())
                              : tile_plan_launch(ready.plan.get(), call.stream, workspace,
                                                 values.data(), values.size());
    return error || !call.ownStream ? error : tile_stream_wait(call.ownStream);
  };
  Owned<TileError> error;
  try {
    error = withoutGil(run);
  } catch (const nb::python_error &) {
    call.afterWriting(); // It was interrupted, perhaps halfway.
    throw;
  }
  if (!isRefusal(error))
    call.afterWriting();
  return error;
}

std::shared_ptr<const Entry::Ready> Entry::prepare(Call &call) {
  auto ready = std::make_shared<Ready>();
  ready->variant = variantFor(call.definitions);
  ready->outputs = addOutputs(ready->variant, call);
  module.run([&] {
    TilePlan *plan = nullptr;
    TileError *error = tile_entry_prepare(ready->variant, call.device, call.values.data(),
                                          call.values.size(), &plan);
    ready->plan.reset(plan);
    return error;
  });
  // The framework's allocator knows its streams and its graphs, and shares its memory.
  if (std::size_t bytes = tile_plan_workspace_bytes(ready->plan.get()))
    ready->allocateWorkspace = call.allocator({TILE_TYPE_UINT, 8, 1}, {std::int64_t(bytes)});
  return ready;
}

std::vector<Entry::Output> Entry::addOutputs(TileEntry *variant, Call &call) {
  std::vector<Output> outputs;
  for (std::size_t i = 0; i < signature.arguments.size(); ++i) {
    if (!call.lacksOutput(i))
      continue;
    auto [type, shape] = inferTensor(module, variant, call.values, i);
    outputs.push_back({i, call.allocator(type, shape, signature.arguments[i].isResult != 0)});
    if (outputs.back().allocate.is_none())
      refuseArgument(signature.arguments[i].name,
                     "is missing, and only PyTorch, CuPy, JAX and NumPy can allocate it");
  }
  for (const auto &[index, allocate] : outputs)
    call.addOutput(index, callPython(allocate));
  return outputs;
}

TileEntry *Entry::variantFor(const std::vector<TileSetting> &definitions) {
  std::string key = keyOf(definitions);
  if (auto found = variants.find(key); found != variants.end())
    return found->second.get();
  TileEntry *made = nullptr;
  check(tile_module_entry(module.get(), signature.name.c_str(), definitions.data(),
                          definitions.size(), &made));
  return variants.emplace(key, made).first->second.get();
}

nb::list Entry::tune(const nb::args &positional, const nb::kwargs &keywords) {
  Call call(module, signature, positional, keywords);
  refuseTracer(call, "tune");
  TileEntry *variant = variantFor(call.definitions);
  addOutputs(variant, call);
  call.waitForFramework();
  Owned<TileTuning> tuning;
  module.run([&] {
    TileTuning *made = nullptr;
    TileError *error =
        tile_entry_tune(variant, call.device, call.values.data(), call.values.size(), &made);
    tuning.reset(made);
    return error;
  });
  auto outdated = std::exchange(recent, {});

  nb::object record = nb::module_::import_("tile._records").attr("Trial");
  nb::list trials;
  while (const TileTrial *trial = tile_tuning_trial(tuning.get(), trials.size()))
    trials.append(record(writeSettings(trial->definitions, trial->numDefinitions),
                         writeSettings(trial->hints, trial->numHints),
                         trial->skipped ? nb::none() : nb::object(nb::float_(trial->milliseconds)),
                         trial->skipped ? nb::object(textOf(trial->skipped)) : nb::none()));
  return trials;
}

nb::object Entry::explain(const nb::args &positional, const nb::kwargs &keywords) {
  Call call(module, signature, positional, keywords);
  refuseTracer(call, "explain");
  TileEntry *variant = variantFor(call.definitions);
  addOutputs(variant, call);
  return callPython(module.origin.attr("locate"),
                    emitStage(module, variant, "call-explain", call.values));
}

nb::str Entry::bench(const nb::args &positional, const nb::kwargs &keywords) {
  Call call(module, signature, positional, keywords);
  refuseTracer(call, "bench");
  TileEntry *variant = variantFor(call.definitions);
  addOutputs(variant, call);
  call.waitForFramework();
  return textFrom(module, std::bind_front(tile_entry_bench, variant, call.device,
                                          call.values.data(), call.values.size()));
}

nb::tuple Entry::infer(const nb::list &examples, const nb::dict &definitions, std::size_t index) {
  Examples given(signature, examples);
  TileEntry *variant = variantFor(readSettings(definitions));
  auto [type, shape] = inferTensor(module, variant, given.values, index);
  return nb::make_tuple(nameOf(type), tupleOf(shape));
}

nb::str Entry::emit(const nb::list &examples, const nb::dict &definitions, const char *stage) {
  Examples given(signature, examples);
  return emitStage(module, variantFor(readSettings(definitions)), stage, given.values);
}

void Entry::compile(const nb::list &examples, const nb::tuple &place) {
  Examples given(signature, examples);
  TileEntry *variant = variantFor({});
  TileDevice *device =
      module.targetFor({nb::cast<int>(place[0]), nb::cast<int>(place[1])}).device.get();
  module.run([&] {
    TilePlan *plan = nullptr;
    TileError *error =
        tile_entry_prepare(variant, device, given.values.data(), given.values.size(), &plan);
    tile_release(plan);
    return error;
  });
}

} // namespace tilepy
