//===- Frontend.cpp - From source text to the tile dialect ----------------===//
#include "frontend/Frontend.h"

#include "frontend/DerivedEntries.h"
#include "frontend/Environment.h"
#include "frontend/Imports.h"
#include "frontend/check/Entry.h"
#include "frontend/check/Outline.h"
#include "frontend/syntax/Advice.h"

#include "mlir/IR/Iterators.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringExtras.h"

namespace tilec::frontend {
namespace {

/// Folding, and computing the grid, leave ops behind that nothing uses.
void eraseUnused(mlir::ModuleOp module) {
  module.walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>([](mlir::Operation *op) {
    if (!mlir::isa<tile::ViewOp, mlir::ModuleOp>(op) && mlir::isOpTriviallyDead(op))
      op->erase();
  });
}

/// Tidies and verifies what the checker has emitted.
void finish(Instance &instance) {
  eraseUnused(*instance.module);
  if (tile::FuncOp func = instance.func())
    tile::eraseUnusedInputs(func);
  std::string fault;
  mlir::ScopedDiagnosticHandler handler(instance.module->getContext(),
                                        [&](mlir::Diagnostic &found) { fault += found.str(); });
  if (mlir::failed(mlir::verify(*instance.module)))
    throw Error{ErrorCode::Internal, "the frontend emitted invalid IR: " + fault};
}

/// Where the frontend's exceptions end.
template <typename Body>
auto guarded(Body body) -> Expected<decltype(body())> {
  try {
    return body();
  } catch (const Diagnostic &mistake) {
    return Error{ErrorCode::Program, mistake.render()};
  } catch (const Diagnostics &mistakes) {
    return Error{ErrorCode::Program,
                 llvm::join(llvm::map_range(mistakes, std::mem_fn(&Diagnostic::render)), "\n")};
  } catch (const Error &error) {
    return error;
  } catch (const std::exception &exception) {
    return Error{ErrorCode::Internal, std::string("the frontend failed: ") + exception.what()};
  }
}

Item itemOf(const File &file, const DerivedEntry &entry, bool isForModule) {
  Item item = *file.find(entry.item);
  item.derivation->splitsLogits = entry.kind != DerivedEntry::Kind::Gradient && !isForModule;
  return item;
}

} // namespace

Expected<Program> Program::parse(std::string_view text, std::string_view fileName,
                                 const ImportReader &readImport) {
  auto file = std::make_shared<File>();
  return guarded([&] {
    parseWithImports(*file, text, fileName, readImport);
    Program program;
    program.file = file;
    program.outlines = outline(*program.file);
    return program;
  });
}

Expected<Program> Program::withGradients(mlir::MLIRContext &context, manifest::Gradients &gradients,
                                         const manifest::Definitions &definitions) const {
  loadDialects(context);
  for (const auto &[name, value] : definitions)
    if (const auto *type = std::get_if<manifest::ElementType>(&value))
      gradients.floats[name] = isFloat(*type);
  auto grown = std::make_shared<File>(*file);
  // A func that has a mistake saves nothing. That is reported when one of its passes is used.
  auto countSaved = [&](const DerivedEntry &entry) {
    manifest::Definitions own = definitions;
    std::erase_if(own, [&](const auto &each) { return !entry.declared.takes(each.first); });
    Expected<int> count = guarded([&] {
      Instance joint = checkEntry(context, *grown, prelude(), Language::Checked,
                                  itemOf(*grown, entry, false), entry.declared, own);
      return gradient::countSaved(entry.joint(joint.func()));
    });
    return count ? *count : 0;
  };
  return guarded([&] {
    Program program = *this;
    program.file = grown;
    for (const DerivedEntry &entry : deriveEntries(*grown, gradients, countSaved)) {
      program.outlines.push_back(entry.outline());
      program.derived.emplace(entry.declared.name, std::make_shared<DerivedEntry>(entry));
    }
    return program;
  });
}

std::string Program::dumpAst() const { return dump(*file); }

Expected<Instance> Program::instantiate(mlir::MLIRContext &context, std::string_view entry,
                                        const manifest::Definitions &definitions, Language language,
                                        bool isForModule) const {
  auto found = std::ranges::find(outlines, entry, &EntryOutline::name);
  if (found == outlines.end())
    return Error{ErrorCode::Argument, file->sources[0]->name + " has no entry " + quote(entry)};
  for (const auto &[name, value] : definitions)
    if (!found->takes(name))
      return Error{ErrorCode::Argument, quote(entry) + " has no parameter, dimension or optional " +
                                            "tensor named " + quote(name) +
                                            didYouMean(name, found->parameters)};
  loadDialects(context);
  auto made = derived.find(entry);
  const DerivedEntry *pass = made == derived.end() ? nullptr : made->second.get();
  return guarded([&] {
    Instance instance =
        pass ? checkEntry(context, *file, prelude(), language, itemOf(*file, *pass, isForModule),
                          pass->declared, definitions)
             : checkEntry(context, *file, prelude(), language, *file->find(entry), *found,
                          definitions);
    if (pass && pass->kind != DerivedEntry::Kind::Gradient) {
      (pass->kind == DerivedEntry::Kind::Forward ? gradient::keepForward : gradient::keepBackward)(
          pass->joint(instance.func()));
      instance.signature = tile::signatureOf(instance.func());
    }
    finish(instance);
    return instance;
  });
}

} // namespace tilec::frontend
