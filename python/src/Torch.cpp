//===- Torch.cpp - What DLPack does not say of PyTorch's tensors ----------===//
#include "Torch.h"

#include "Gil.h"

namespace tilepy {
namespace {

bool isTrue(nb::handle object) { return object.is(Py_True); }

} // namespace

bool Storage::holds(const TileTensor &tensor) const {
  // PyTorch has no negative strides.
  std::int64_t last = 0, count = 1;
  for (int axis = tensor.rank; axis-- > 0;) {
    last += (tensor.shape[axis] - 1) * (tensor.strides ? tensor.strides[axis] : count);
    count *= tensor.shape[axis];
  }
  std::uintptr_t first = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byteOffset;
  return count == 0 ||
         (first >= start && first - start + (last + 1) * (tensor.type.bits / 8) <= bytes);
}

Torch::Torch() {
  hangInsteadOfTerminating();
  nb::module_ torch = nb::module_::import_("torch");
  nb::object core = torch.attr("_C");
  tensorType = torch.attr("Tensor");
  parameterType = torch.attr("nn").attr("Parameter");
  isNeg = tensorType.attr("is_neg");
  untypedStorage = tensorType.attr("untyped_storage");
  storageBytes = core.attr("StorageBase").attr("nbytes");
  storageStart = core.attr("StorageBase").attr("data_ptr");
  countDispatchModes = core.attr("_len_torch_dispatch_stack");
  hasFunctionMode = core.attr("_is_torch_function_mode_enabled");
  isTracing = core.attr("_is_tracing");
  hasTransforms = core.attr("_are_functorch_transforms_active");
  isGradEnabled = torch.attr("is_grad_enabled");
  increment = core.attr("_increment_version");
  forwardAd = nb::module_::import_("torch.autograd.forward_ad");
  currentLevel = nb::steal(PyUnicode_InternFromString("_current_level"));
  requiresGrad = nb::steal(PyUnicode_InternFromString("requires_grad"));
  tensors = nb::module_::import_("tile._torch_tensors");
  autograd = nb::module_::import_("tile._torch_autograd");
}

const Torch &Torch::get() {
  // Importing may release the GIL, so a guarded static could deadlock.
  static const Torch *only = nullptr;
  if (!only)
    only = new Torch();
  return *only;
}

void Torch::refuseIfTraced(const std::string &entry) const {
  if (nb::cast<int>(callPython(countDispatchModes)) > 0 || isTrue(callPython(hasFunctionMode)) ||
      isTrue(callPython(isTracing)) || isTrue(callPython(hasTransforms)))
    callPython(tensors.attr("refuse_if_traced"), textOf(entry));
}

Storage Torch::storageOf(nb::handle tensor) const {
  nb::object storage = callPython(untypedStorage, tensor);
  return {nb::cast<std::uintptr_t>(callPython(storageStart, storage)),
          nb::cast<std::size_t>(callPython(storageBytes, storage))};
}

Storage Torch::admit(const TileArgumentInfo &argument, nb::object &tensor) const {
  nb::handle type = tensor.type();
  if ((type.is(tensorType) || type.is(parameterType)) && !isTrue(callPython(isNeg, tensor))) {
    try {
      if (Storage storage = storageOf(tensor); storage.start != 0 || storage.bytes == 0)
        return storage;
    } catch (nb::python_error &error) {
      if (!error.matches(PyExc_RuntimeError)) // Which says that there is no storage.
        throw;
    }
  }
  tensor = examine(argument, tensor);
  return storageOf(tensor);
}

nb::object Torch::examine(const TileArgumentInfo &argument, nb::handle tensor) const {
  return callPython(tensors.attr("admit"), textOf(argument.name), tensor,
                    nb::bool_(argument.role != TILE_ROLE_IN));
}

bool Torch::mayBeDifferentiated(nb::handle tensor) const {
  return (isTrue(nb::getattr(tensor, requiresGrad)) && isTrue(callPython(isGradEnabled))) ||
         nb::cast<int>(nb::getattr(forwardAd, currentLevel)) >= 0;
}

nb::object Torch::prepareAutograd(nb::handle entry, nb::handle positional,
                                  nb::handle keywords) const {
  return callPython(autograd.attr("prepare_plain_call"), entry, positional,
                    keywords.is_valid() ? nb::borrow<nb::dict>(keywords) : nb::dict());
}

void Torch::incrementVersions(const nb::list &tensors) const { callPython(increment, tensors); }

} // namespace tilepy
