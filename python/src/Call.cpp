//===- Call.cpp - One call's Python arguments, as values of tile.h --------===//
#include "Call.h"

#include "Values.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace tilepy {
namespace {

template <typename Item>
void append(std::string &key, const Item *items, std::size_t count = 1) {
  key.append(reinterpret_cast<const char *>(items), count * sizeof(Item));
}

void append(std::string &key, const std::vector<TileSetting> &definitions) {
  for (const auto &[name, value] : definitions) {
    append(key, name, std::strlen(name) + 1);
    append(key, &value.kind);
    append(key, &value.as.natural);
  }
}

std::uintptr_t addressOf(const TileTensor &tensor) {
  return reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byteOffset;
}

} // namespace

std::string keyOf(const std::vector<TileSetting> &definitions) {
  std::string key;
  append(key, definitions);
  return key;
}

Call::Call(Module &module, const Signature &signature, nb::handle positional, nb::handle keywords)
    : values(signature.arguments.size()), signature(signature), slots(values.size()) {
  bind(positional, keywords);
  findTracer();
  if (tracer)
    return;
  chooseTarget(module);
  for (std::size_t i = 0; i < slots.size(); ++i)
    if (slots[i].object.is_valid())
      read(i);
}

void Call::bind(nb::handle positional, nb::handle keywords) {
  auto take = [&](std::size_t index, nb::handle object) {
    if (!object.is_none())
      slots[index].object = nb::borrow(object);
  };
  std::size_t count = PyTuple_Size(positional.ptr());
  if (count > slots.size())
    fail(TILE_ERROR_ARGUMENT, "`" + signature.name + "` takes " + std::to_string(slots.size()) +
                                  " arguments, but was given " + std::to_string(count));
  for (std::size_t i = 0; i < count; ++i)
    take(i, PyTuple_GetItem(positional.ptr(), Py_ssize_t(i)));

  PyObject *keyword = nullptr, *object = nullptr;
  for (Py_ssize_t at = 0;
       keywords.is_valid() && PyDict_Next(keywords.ptr(), &at, &keyword, &object);) {
    const char *name = readName(keyword);
    auto isNamed = [&](const TileArgumentInfo &each) { return std::strcmp(each.name, name) == 0; };
    std::size_t index =
        std::ranges::find_if(signature.arguments, isNamed) - signature.arguments.begin();
    if (index < count)
      refuseArgument(name, "was given twice");
    if (index < slots.size())
      take(index, object);
    else
      definitions.push_back(readSetting(name, object));
  }
}

void Call::findTracer() {
  nb::handle last;
  for (const Slot &slot : slots) {
    PyObject *object = slot.object.ptr();
    if (!object || slot.object.type().is(last) || PyLong_Check(object) || PyFloat_Check(object))
      continue;
    last = slot.object.type();
    if (const Framework *found = Framework::of(slot.object); found && found->isTracer)
      tracer = found;
  }
}

const Framework &Call::frameworkOf(std::size_t index) const {
  const Framework *found = Framework::of(slots[index].object);
  if (!found)
    refuseArgument(signature.arguments[index].name,
                   "must be a tensor, not `" + typeNameOf(slots[index].object) + "`");
  return *found;
}

bool Call::isTensor(std::size_t index) const {
  return signature.arguments[index].role != TILE_ROLE_SCALAR && slots[index].object.is_valid();
}

bool Call::isWritten(std::size_t index) const {
  return isTensor(index) && signature.arguments[index].role != TILE_ROLE_IN;
}

void Call::admit(std::size_t index) {
  if (Slot &slot = slots[index]; framework->torch && !slot.storage)
    slot.storage = framework->torch->admit(signature.arguments[index], slot.object);
}

/// Puts the argument's name on whatever its framework raises.
void Call::exporting(std::size_t index, const auto &work) const {
  const TileArgumentInfo &argument = signature.arguments[index];
  try {
    work();
  } catch (nb::python_error &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    if (framework->torch)
      framework->torch->examine(argument, slots[index].object); // It may know a remedy.
    std::string reason = nb::str(error.value()).c_str();
    error.restore();
    refuseArgument(argument.name,
                   "cannot be read by DLPack: " + reason.substr(0, reason.find('\n')));
  }
}

void Call::chooseTarget(Module &module) {
  for (std::size_t i = 0; i < slots.size() && !framework; ++i) {
    if (!isTensor(i))
      continue;
    framework = &frameworkOf(i);
    if (framework->torch)
      framework->torch->refuseIfTraced(signature.name);
    admit(i);
    first = slots[i].object;
    exporting(i, [&] { place = framework->placeOf(first); });
  }
  if (!framework)
    framework = &Framework::numpy();

  Target &target = module.targetFor(place);
  device = target.device.get();
  if (!place.isGpu())
    return;
  if (framework->hasCurrentStream) {
    stream = framework->currentStream(place);
    return;
  }
  if (!target.stream) {
    check(tile_stream_create(device, &ownStream));
    target.stream.reset(ownStream);
  }
  ownStream = target.stream.get();
  stream = tile_stream_native(ownStream);
}

void Call::read(std::size_t index) {
  const TileArgumentInfo &argument = signature.arguments[index];
  Slot &slot = slots[index];
  if (argument.role == TILE_ROLE_SCALAR) {
    std::optional<TileValue> number = readNumber(slot.object);
    if (!number)
      refuseArgument(argument.name, "must be a number of at most 64 bits, but is this `" +
                                        typeNameOf(slot.object) + "`");
    values[index] = *number;
    return;
  }
  if (!slot.object.type().is(first.type()) && &frameworkOf(index) != framework)
    refuseArgument(argument.name, "is a `" + typeNameOf(slot.object) +
                                      "`, but the call's first tensor is a `" + typeNameOf(first) +
                                      "`; convert one with `from_dlpack`");
  admit(index);
  readTensor(index);
  if (slot.storage && !slot.storage->holds(slot.view.tensor))
    refuseArgument(argument.name, "reaches past its storage, which has been freed or shrunk to " +
                                      std::to_string(slot.storage->bytes) +
                                      " bytes; restore that with `untyped_storage().resize_`");
  if (slot.view.readOnly && isWritten(index))
    refuseArgument(argument.name,
                   "is written, but this `" + typeNameOf(slot.object) + "` is read-only");
}

void Call::readTensor(std::size_t index) {
  const char *name = signature.arguments[index].name;
  Slot &slot = slots[index];
  exporting(index, [&] { framework->read(slot.object, place, stream, slot.view); });
  if (Place own{slot.view.tensor.deviceType}; !own.isHost() && !own.isGpu())
    refuseArgument(name, "is neither in the host's memory nor on an NVIDIA GPU");
  values[index] = {TILE_VALUE_TENSOR, {.tensor = &slot.view.tensor}};
}

std::string Call::key() const {
  std::string key;
  key.reserve(512);
  append(key, &framework);
  for (const TileValue &value : values) {
    key += char(value.kind);
    if (value.kind != TILE_VALUE_TENSOR)
      continue;
    const TileTensor &tensor = *value.as.tensor;
    auto startsHere = [&](const TileValue &other) {
      return other.kind == TILE_VALUE_TENSOR && addressOf(*other.as.tensor) == addressOf(tensor);
    };
    std::array<std::int64_t, 8> traits{tensor.deviceType,
                                       tensor.deviceId,
                                       tensor.rank,
                                       tensor.type.code,
                                       tensor.type.bits,
                                       tensor.strides != nullptr,
                                       addressOf(tensor) % 16 == 0,
                                       std::ranges::find_if(values, startsHere) - values.begin()};
    append(key, &traits);
    append(key, tensor.shape, tensor.rank);
    append(key, tensor.strides, tensor.strides ? tensor.rank : 0);
  }
  append(key, definitions);
  return key;
}

bool Call::lacksOutput(std::size_t index) const {
  return signature.arguments[index].role == TILE_ROLE_OUT && !slots[index].object.is_valid();
}

nb::object Call::allocator(TileType type, const std::vector<std::int64_t> &shape,
                           bool isResult) const {
  nb::list follows;
  for (std::size_t i = 0; isResult && i < slots.size(); ++i)
    if (isTensor(i) && signature.arguments[i].role != TILE_ROLE_OUT)
      follows.append(slots[i].object);
  return framework->allocator(first, nameOf(type), tupleOf(shape), follows);
}

void Call::addOutput(std::size_t index, nb::object tensor) {
  slots[index] = {std::move(tensor), {}, true};
  readTensor(index);
}

void Call::dropAddedOutputs() {
  for (std::size_t i = 0; i < slots.size(); ++i)
    if (slots[i].added) {
      slots[i] = {};
      values[i] = {};
    }
}

void *Call::addWorkspace(nb::object tensor) {
  workspace = {std::move(tensor)};
  framework->read(workspace.object, place, stream, workspace.view);
  return reinterpret_cast<void *>(addressOf(workspace.view.tensor));
}

nb::object Call::outputs() const {
  auto isOut = [](const TileArgumentInfo &each) { return each.role == TILE_ROLE_OUT; };
  auto count = std::ranges::count_if(signature.arguments, isOut);
  if (count == 0)
    return nb::none();
  if (count == 1)
    return slots[std::ranges::find_if(signature.arguments, isOut) - signature.arguments.begin()]
        .object;
  nb::list all;
  for (std::size_t i = 0; i < slots.size(); ++i)
    if (isOut(signature.arguments[i]))
      all.append(slots[i].object);
  return nb::tuple(all);
}

nb::object Call::beforeWriting(nb::handle entry, nb::handle positional, nb::handle keywords) {
  bool differentiated = false;
  for (std::size_t i = 0; framework->torch && i < slots.size() && !differentiated; ++i)
    differentiated = isTensor(i) && framework->torch->mayBeDifferentiated(slots[i].object);
  if (!differentiated)
    return {};
  nb::object prepared = framework->torch->prepareAutograd(entry, positional, keywords);
  recordWrites = prepared[1];
  return prepared[0].is_none() ? nb::object() : prepared[0];
}

void Call::afterWriting() const {
  if (!framework->torch)
    return;
  bool records = recordWrites.is_valid() && !recordWrites.is_none();
  nb::list written;
  for (std::size_t i = 0; i < slots.size(); ++i)
    if (isWritten(i) && (records || !slots[i].added))
      written.append(slots[i].object);
  if (!written.empty())
    framework->torch->incrementVersions(written);
  if (records)
    callPython(recordWrites, written);
}

void Call::waitForFramework() const {
  if (ownStream)
    check(tile_stream_wait(ownStream));
  else if (place.isGpu())
    callPython(framework->python.attr("wait"), nb::int_(place.index));
}

} // namespace tilepy
