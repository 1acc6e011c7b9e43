//===- Framework.cpp - Reads any framework's tensors, by DLPack -----------===//
#include "Framework.h"

#include "Gil.h"
#include "Values.h"

#include <array>
#include <unordered_map>

namespace tilepy {

/// Laid out as `DLPackExchangeAPI`. Each function returns 0, or sets a Python exception.
struct ExchangeTable {
  std::uint32_t major, minor;
  const ExchangeTable *older;
  std::array<void (*)(), 3> owningFunctions;
  int (*view)(void *object, TileTensor *tensor); ///< May be null.
  int (*currentStream)(std::int32_t deviceType, std::int32_t deviceId, CUstream_st **stream);
};

namespace {

constexpr std::uint32_t dlpackMajor = 1;

/// Laid out as `DLManagedTensorVersioned`.
struct VersionedTensor {
  static constexpr std::uint64_t readOnly = 1, copied = 2;

  std::uint32_t major, minor;
  void *owner;
  void (*deleter)(VersionedTensor *);
  std::uint64_t flags;
  TileTensor tensor;
};

template <typename Content>
const Content *open(nb::handle capsule, const char *name) {
  if (!PyCapsule_IsValid(capsule.ptr(), name))
    return nullptr;
  return static_cast<const Content *>(PyCapsule_GetPointer(capsule.ptr(), name));
}

const Framework *wrap(nb::handle python) {
  static std::unordered_map<PyObject *, Framework> all;
  if (auto found = all.find(python.ptr()); found != all.end())
    return &found->second;
  Framework made(python);
  return &all.emplace(python.inc_ref().ptr(), made).first->second;
}

} // namespace

Framework::Framework(nb::handle python)
    : python(python), hasCurrentStream(nb::cast<bool>(python.attr("has_current_stream"))),
      isTracer(nb::cast<bool>(python.attr("is_tracer"))),
      torch(nb::cast<bool>(python.attr("is_torch")) ? &Torch::get() : nullptr) {
  const auto *table = open<ExchangeTable>(python.attr("exchange"), "dlpack_exchange_api");
  while (table && table->major != dlpackMajor)
    table = table->older;
  if (table && table->view)
    exchange = table;
}

const Framework *Framework::of(nb::handle object) {
  static std::unordered_map<PyObject *, const Framework *> byType;
  nb::handle type = object.type();
  if (auto found = byType.find(type.ptr()); found != byType.end())
    return found->second;
  nb::object python =
      callPython(nb::module_::import_("tile._frameworks").attr("framework_of"), type);
  if (python.is_none())
    return nullptr;
  const Framework *framework = wrap(python);
  return byType[type.inc_ref().ptr()] = framework;
}

const Framework &Framework::numpy() {
  return *wrap(nb::module_::import_("tile._frameworks").attr("NUMPY"));
}

Place Framework::placeOf(nb::handle tensor) const {
  if (exchange) {
    View view;
    read(tensor, {}, nullptr, view);
    return {view.tensor.deviceType, view.tensor.deviceId};
  }
  nb::object pair = callPython(python.attr("place"), tensor);
  return {nb::cast<int>(pair[0]), nb::cast<int>(pair[1])};
}

CUstream_st *Framework::currentStream(Place place) const {
  if (!exchange)
    return reinterpret_cast<CUstream_st *>(
        nb::cast<std::uintptr_t>(callPython(python.attr("current_stream"), nb::int_(place.index))));
  CUstream_st *stream = nullptr;
  if (exchange->currentStream(place.type, place.index, &stream) != 0)
    throw nb::python_error();
  return stream;
}

void Framework::read(nb::handle tensor, Place place, CUstream_st *stream, View &view) const {
  if (exchange) {
    if (exchange->view(tensor.ptr(), &view.tensor) != 0)
      throw nb::python_error();
    return;
  }
  // `__dlpack__` calls the legacy default stream 1.
  std::uintptr_t number = stream ? reinterpret_cast<std::uintptr_t>(stream) : 1;
  nb::object pair = callPython(python.attr("export"), tensor,
                               place.isGpu() ? nb::object(nb::int_(number)) : nb::none());
  // The capsule is never marked as used, so it frees its own content.
  view.capsule = pair[0];
  const auto *versioned = open<VersionedTensor>(view.capsule, "dltensor_versioned");
  if (versioned && versioned->major == dlpackMajor) {
    view.tensor = versioned->tensor;
    view.readOnly = versioned->flags & (VersionedTensor::readOnly | VersionedTensor::copied);
  } else if (const auto *plain = open<TileTensor>(view.capsule, "dltensor")) {
    view.tensor = *plain;
  } else {
    PyErr_SetString(PyExc_BufferError, "`__dlpack__` gave no capsule of DLPack 0 or 1");
    throw nb::python_error();
  }
  if (nb::object type = pair[1]; !type.is_none())
    view.tensor.type = readType(type).value();
  view.readOnly |= nb::cast<bool>(python.attr("immutable"));
}

nb::object Framework::allocator(nb::handle like, nb::handle type, nb::handle shape,
                                nb::handle follows) const {
  return callPython(python.attr("allocator"), like, type, shape, follows);
}

} // namespace tilepy
