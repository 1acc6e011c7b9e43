//===- Derivations.cpp - The body of an entry that `--grad` adds ----------===//
#include "frontend/check/Derivations.h"

#include "frontend/builtins/Builtin.h"
#include "frontend/check/EntryCalls.h"
#include "frontend/check/Expressions.h"
#include "frontend/check/Funcs.h"
#include "frontend/check/Memory.h"
#include "frontend/check/Names.h"
#include "frontend/check/Statements.h"
#include "frontend/check/Views.h"

namespace tilec::frontend {
namespace {

/// The user's own func, from which `func` is derived in any number of steps.
const Item &writtenFunc(const Context &context, const Item &func) {
  const Item *written = &func;
  while (written->derivation)
    written = context.file.find(written->derivation->primal);
  return *written;
}

/// Calls the func that the entry is derived from, and returns its arguments' gradients.
void executeDerivation(Context &context, const Derivation &derivation) {
  Emitter &emitter = context.emitter;
  const Item &primal = *context.file.find(derivation.primal);
  std::vector<Expr> settings;
  settings.reserve(primal.parameters.size());
  for (const Parameter &each : primal.parameters)
    settings.push_back(
        {Expr::Kind::Keyword, each.place, each.name, {{Expr::Kind::Name, each.place, each.name}}});
  std::vector<std::optional<Value>> given;
  given.reserve(primal.arguments.size());
  for (const Parameter &each : primal.arguments)
    given.emplace_back(evaluatePassed(context, {Expr::Kind::Name, each.place, each.name}));
  Value results = callEntry(context, primal, settings, given);
  Tuple all = primal.results.size() > 1 ? *results.as<Tuple>() : Tuple(1, results), outputs, seeds;
  for (auto [result, seed, stored] : llvm::zip_equal(all, derivation.seeds, derivation.stored)) {
    if (!stored.empty())
      store(emitter, wholeOf(emitter, **lookUp(context, stored).as<const Tensor *>()), result);
    if (seed.empty() && isFloat(result.type()))
      emitter.fail(Mistake::Gradient, "the passes of " + quote(writtenFunc(context, primal).name) +
                                          " take no gradient for " +
                                          "a result whose type is an integer by default; define "
                                          "that type for the whole module");
    if (!seed.empty() && !lookUp(context, seed).is<None>()) {
      outputs.push_back(result);
      seeds.push_back(read(context, lookUp(context, seed)));
    }
  }

  // An argument that is `None`, or has turned out not to be a float, gets zeros.
  Tuple variables;
  for (const std::string &name : derivation.variables) {
    Value value = read(context, lookUp(context, name));
    variables.push_back(value.is<Tile>() && isFloat(value.type()) ? value : Value());
  }
  Tuple gradients = *grad(emitter, {outputs, variables, seeds}).as<Tuple>();
  for (auto [gradient, declared] : llvm::zip_equal(gradients, context.frame->results))
    if (gradient.is<None>())
      gradient = Tile{declared->type, emitter.broadcast(emitter.constant(declared->type, 0),
                                                        shapeOf(emitter, *declared))};
  context.frame->exits = {Number{true}, Number{true}, Number{true},
                          returnFromFunc(context, gradients)};
}

} // namespace

void executeBody(Context &context, const Item &entry) {
  entry.derivation ? executeDerivation(context, *entry.derivation) : execute(context, entry.body);
}

} // namespace tilec::frontend
