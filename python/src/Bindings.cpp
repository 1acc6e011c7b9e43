//===- Bindings.cpp - The extension module, tile._native ------------------===//
#include "Entry.h"

#include <array>

using namespace tilepy;

namespace {

/// A slot of its own spares each call nanobind's copies of the arguments.
PyObject *callEntry(PyObject *self, PyObject *positional, PyObject *keywords) {
  try {
    if (nb::inst_ready(self))
      return nb::inst_ptr<Entry>(self)->call(self, positional, keywords).release().ptr();
    PyErr_SetString(PyExc_TypeError, "this entry belongs to no module");
  } catch (nb::python_error &error) {
    error.restore();
  } catch (const std::bad_alloc &) {
    PyErr_NoMemory();
  } catch (const std::exception &error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

nb::tuple argumentsOf(const Entry &entry) {
  constexpr std::array roles{"scalar", "in", "out", "inout"};
  nb::object record = nb::module_::import_("tile._records").attr("Argument");
  nb::list all;
  for (const TileArgumentInfo &each : entry.signature.arguments)
    all.append(record(each.name, roles.at(each.role), each.rank, each.isResult != 0));
  return nb::tuple(all);
}

} // namespace

NB_MODULE(_native, python) { // NOLINT(performance-unnecessary-value-param)
  // PyTorch's registry of operators keeps entries until the process ends.
  nb::set_leak_warnings(false);
  python.attr("version") = tile_version();

  nb::class_<Module>(python, "Module")
      .def(nb::init<nb::object>())
      .def(nb::init<const Module &, nb::dict, nb::object>())
      .def_ro("origin", &Module::origin)
      .def("entry_names", &Module::entryNames)
      .def("imports", &Module::imports)
      .def("__reduce__",
           [](const Module &module) { return callPython(module.origin.attr("recipe")); });

  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_call, reinterpret_cast<void *>(callEntry)}, {0, nullptr}}};
  nb::class_<Entry>(python, "Entry", nb::type_slots(slots.data()), nb::is_final(),
                    nb::dynamic_attr(), nb::is_weak_referenceable(),
                    "A kernel or a func. Call it with its arguments, and with compile-time "
                    "parameters as keywords.")
      .def(nb::init<Module &, nb::str>(), nb::keep_alive<1, 2>())
      .def_prop_ro("name", [](const Entry &entry) { return entry.signature.name.c_str(); })
      .def_prop_ro("arguments", argumentsOf)
      .def("tune", &Entry::tune,
           "Times what `@tune` lists for such a call, and gives the trials, the fastest first.")
      .def("explain", &Entry::explain,
           "What `tilec explain` says of such a call. It launches nothing.")
      .def("bench", &Entry::bench,
           "What `tilec bench` says of such a call. It writes none of the arguments.")
      .def_prop_ro("_module", [](const Entry &entry) { return nb::find(entry.module); })
      .def("_infer", &Entry::infer)
      .def("_emit", &Entry::emit)
      .def("_compile", &Entry::compile)
      // A model that holds an entry can be copied, and shares it.
      .def("__deepcopy__", [](nb::handle self, nb::handle) { return nb::borrow(self); })
      .def("__reduce__",
           [](nb::handle self) {
             return nb::make_tuple(self.type(),
                                   nb::make_tuple(self.attr("_module"), self.attr("name")));
           })
      .def("__repr__",
           [](const Entry &entry) { return textOf("<tile.Entry " + entry.signature.name + ">"); });
}
