//===- Parallel.cpp - `for i in parallel(n)` ------------------------------===//
#include "frontend/check/Parallel.h"

#include "frontend/check/Assignments.h"
#include "frontend/check/Expressions.h"
#include "frontend/check/Extents.h"
#include "frontend/check/Ragged.h"
#include "frontend/check/Statements.h"
#include "frontend/check/Variables.h"

namespace tilec::frontend {

void executeParallel(Context &context, const Statement &statement) {
  Emitter &emitter = context.emitter;
  Frame &frame = *context.frame;
  const Expr &counter = statement.exprs[0], &over = statement.exprs[1];
  if (!emitter.inFunc() || context.combining)
    fail(Mistake::Call, over.place,
         "`parallel` stands in a `func`; a kernel's `@grid` does its job");
  if (emitter.inParallel())
    fail(Mistake::Call, over.place,
         "`parallel` loops do not nest; loop over `m * n`, and divide the round's number");
  if (over.operands.size() != 2 || over.operands[1].is(Expr::Kind::Keyword))
    fail(Mistake::Call, over.place, "`parallel` takes the number of rounds");
  Names names = assignedNames(statement.body);
  for (const std::string &name : names)
    if (auto outer = frame.variables.find(name);
        name != counter.text && outer != frame.variables.end() && !outer->second.is<Unset>())
      emitter.fail(
          Mistake::Variable,
          "a `parallel` loop cannot assign to " + quote(name) +
              ", which is set outside it; use another name, or store into a part of a tensor");
  int64_t rounds = asExtent(emitter, evaluate(context, over.operands[1]));

  auto op = emitter.create<tile::ParallelOp>(rounds);
  mlir::Value round =
      op.getRegion().emplaceBlock().addArgument(emitter.irType(DType::I64), op.getLoc());
  Loop loop;
  llvm::SaveAndRestore inLoop(frame.loop, &loop);
  llvm::SaveAndRestore inRounds(emitter.func->loop, op);
  emitter.builder.setInsertionPointToEnd(op.getBody());
  assign(context, counter, addCount(emitter, {round, sizeOf(emitter, rounds), spell(counter)}));
  execute(context, statement.body);
  emitter.builder.setInsertionPointAfter(op);
  if (!isAlways(std::exchange(frame.exits, {}).breaks, false))
    emitter.fail(Mistake::Exit, "the rounds of a `parallel` loop have no order, so neither "
                                "`break` nor `return` can end it");
  for (const std::string &name : assignedNames(statement))
    frame.variables[name] =
        Unset{Mistake::Unset, "has ended with its `parallel` loop; store it into a tensor there"};
}

} // namespace tilec::frontend
