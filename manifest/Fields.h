//===- Fields.h - The members of the manifest's structs -------------------===//
//
// Each struct lists its members once, for reading and writing modules, the cache
// and IR. The names are part of the module format, and must not change.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "manifest/Manifest.h"

namespace tilec::manifest {

void fields(Extent *, auto f) {
  f("text", &Extent::text);
  f("value", &Extent::value);
  f("parameter", &Extent::parameter);
}
void fields(Argument *, auto f) {
  f("name", &Argument::name);
  f("tensor", &Argument::isTensor);
  f("mode", &Argument::mode);
  f("type", &Argument::type);
  f("typeParameter", &Argument::typeParameter);
  f("shape", &Argument::shape);
  f("default", &Argument::defaultValue);
  f("optional", &Argument::optional);
  f("absent", &Argument::absent);
  f("result", &Argument::isResult);
}
void fields(Assertion *, auto f) {
  f("condition", &Assertion::condition);
  f("message", &Assertion::message);
  f("line", &Assertion::line);
}
void fields(Signature *, auto f) {
  f("name", &Signature::name);
  f("parameters", &Signature::parameters);
  f("dimensions", &Signature::dimensions);
  f("arguments", &Signature::arguments);
  f("grid", &Signature::grid);
  f("assertions", &Signature::assertions);
}
void fields(TensorFacts *, auto f) {
  f("unitAxis", &TensorFacts::unitAxis);
  f("aligned", &TensorFacts::aligned);
  f("wholeVectors", &TensorFacts::wholeVectors);
}
void fields(Facts *, auto f) {
  f("arguments", &Facts::arguments);
  f("narrow", &Facts::narrow);
  f("disjoint", &Facts::disjoint);
}
void fields(Parameter *, auto f) {
  f("kind", &Parameter::kind);
  f("index", &Parameter::index);
  f("axis", &Parameter::axis);
  f("axes", &Parameter::axes);
  f("box", &Parameter::box);
  f("swizzleBytes", &Parameter::swizzleBytes);
}
void fields(Kernel *, auto f) {
  f("symbol", &Kernel::symbol);
  f("threads", &Kernel::threads);
  f("sharedBytes", &Kernel::sharedBytes);
  f("residentBlocks", &Kernel::residentBlocks);
  f("startsEarly", &Kernel::dependentLaunch);
  f("cluster", &Kernel::cluster);
  f("packed", &Kernel::packed);
  f("facts", &Kernel::facts);
  f("parameters", &Kernel::parameters);
}
void fields(Temporary *, auto f) {
  f("type", &Temporary::type);
  f("shape", &Temporary::shape);
}
void fields(View::Axis *, auto f) {
  f("extent", &View::Axis::extent);
  f("along", &View::Axis::along);
  f("step", &View::Axis::step);
  f("spans", &View::Axis::spans);
}
void fields(View *, auto f) {
  f("tensor", &View::tensor);
  f("start", &View::start);
  f("axes", &View::axes);
}
void fields(Launch *, auto f) {
  f("kernel", &Launch::kernel);
  f("line", &Launch::line);
  f("dimensions", &Launch::dimensions);
  f("operands", &Launch::operands);
}
void fields(Candidate *, auto f) {
  f("cost", &Candidate::cost);
  f("launches", &Candidate::launches);
}
void fields(Snapshot *, auto f) {
  f("argument", &Snapshot::argument);
  f("temporary", &Snapshot::temporary);
  f("step", &Snapshot::step);
}
void fields(LaunchPlan *, auto f) {
  f("temporaries", &LaunchPlan::temporaries);
  f("snapshots", &LaunchPlan::snapshots);
  f("steps", &LaunchPlan::steps);
}
void fields(PlannedKernel *, auto f) {
  f("signature", &PlannedKernel::signature);
  f("variants", &PlannedKernel::variants);
}
void fields(Entry *, auto f) {
  f("signature", &Entry::signature);
  f("definitions", &Entry::definitions);
  f("variants", &Entry::variants);
  f("plan", &Entry::plan);
  f("kernels", &Entry::kernels);
}
void fields(SourceFile *, auto f) {
  f("name", &SourceFile::name);
  f("text", &SourceFile::text);
  f("imports", &SourceFile::imports);
}
void fields(Gradients *, auto f) {
  f("order", &Gradients::order);
  f("wrt", &Gradients::wrt);
  f("saved", &Gradients::saved);
  f("floats", &Gradients::floats);
}
void fields(Manifest *, auto f) {
  f("arch", &Manifest::arch);
  f("hints", &Manifest::hints);
  f("precise", &Manifest::precise);
  f("debug", &Manifest::debug);
  f("language", &Manifest::language);
  f("gradients", &Manifest::gradients);
  f("deterministic", &Manifest::deterministic);
  f("entries", &Manifest::entries);
  f("sources", &Manifest::sources);
}

} // namespace tilec::manifest
