//===- Context.cpp - What checking one entry keeps track of ---------------===//
#include "frontend/check/Context.h"

namespace tilec::frontend {

constexpr int maxDepth = 400;
constexpr int maxSteps = 100'000;
constexpr size_t maxInlining = 50;

Step::Step(Context &context, Place place)
    : place(context.emitter.place, place), depth(context.depth, context.depth + 1) {
  if (context.depth > maxDepth)
    context.emitter.fail(Mistake::Limit, "this passes the limit on nesting, which is " +
                                             std::to_string(maxDepth) +
                                             " levels, counting inlined helpers and early exits");
  if (++context.steps > maxSteps * context.emitter.room())
    context.emitter.failSize(count(size_t(maxSteps) * context.emitter.room(), "expression") +
                             " and statements");
}

Value enter(Context &context, const Item &item, Thunk body) {
  Emitter &emitter = context.emitter;
  bool inPrelude = context.prelude.find(item.name) == &item;
  size_t inlined = 0;
  for (const Frame *outer = context.frame; outer; outer = outer->caller, ++inlined)
    if (outer->item == &item && !inPrelude)
      emitter.fail(Mistake::Recursion, quote(item.name) + " is defined in terms of itself");
  if (inlined > maxInlining && !inPrelude)
    emitter.fail(Mistake::Limit, "this passes the limit on inlining depth, which is " +
                                     std::to_string(maxInlining) + " helpers and constants");
  Place site = emitter.place;
  // No line of the source calls a func from the one that is derived from it.
  const std::optional<Derivation> &derived = context.frame->item->derivation;
  bool isCalled = !derived || derived->primal != item.name;
  Frame inner{&item, context.frame};
  llvm::SaveAndRestore inFrame(context.frame, &inner);
  llvm::SaveAndRestore<mlir::LocationAttr> atSite(
      emitter.caller, isCalled ? mlir::LocationAttr(emitter.location()) : emitter.caller);
  try {
    return body();
  } catch (Diagnostic &mistake) {
    if (mistake.place.source == context.prelude.sources[0].get())
      mistake.place = site;
    else if (isCalled && !emitter.inPrelude() && mistake.place != site)
      mistake.notes.push_back({site, quote(item.name) + " is used here"});
    throw;
  }
}

} // namespace tilec::frontend
