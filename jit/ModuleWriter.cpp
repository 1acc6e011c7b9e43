//===- ModuleWriter.cpp - Compiles entries into a module ------------------===//
//
// Every entry is planned for every target, and then each variant that differs
// from the rest is compiled. Both go side by side, but symbols, warnings and the
// first error come in the order of the source, so the result never varies.
//
//===----------------------------------------------------------------------===//
#include "jit/ModuleWriter.h"

#include "jit/Bytes.h"
#include "jit/Fallbacks.h"
#include "jit/Samples.h"
#include "runtime/core/LikelyFacts.h"
#include "runtime/core/Message.h"

#include <deque>

namespace tilec::jit {
namespace {

struct Wanted {
  manifest::Signature signature;
  PackedIr ir;
  manifest::Facts likely, certain;
  bool hasGeneral = true;
};

/// An entry for one target, with no variants yet.
struct Drafted {
  manifest::Entry entry;
  std::vector<Wanted> kernels; ///< A func's, or else the entry itself.
};

Expected<Drafted> draft(Source &source, const Request &request, const sm::Target &target,
                        core::Operands examples, Warnings &heard) {
  Expected<Lowered> lowered = source.lower({request.entry, request.definitions, true});
  TILE_TRY(lowered);
  const tile::EntryModule &entry = lowered->instance;
  const manifest::Signature &signature = entry.signature;
  TILE_TRY(core::checkExamples(signature, examples));
  Drafted drafted{{signature, request.definitions}};
  if (!entry.func()) {
    drafted.kernels.push_back(
        {signature, pack(entry), core::likelyFacts(signature, examples), core::noFacts(signature)});
    return drafted;
  }

  std::optional<fusion::Sample> sample = sampleFrom(entry, examples);
  auto planned = source.plan(entry, target, {sample}, &heard);
  TILE_TRY(planned);
  std::vector<manifest::Facts> likely = likelyFactsOf(signature, *planned, examples);
  std::vector<manifest::Facts> certain = certainFactsOf(signature, *planned);
  std::set<int> withGeneral = kernelsWithFallbacks(signature, planned->plan, sample);
  for (auto [index, kernel] : llvm::enumerate(planned->kernels)) {
    drafted.entry.kernels.push_back({kernel.signature});
    drafted.kernels.push_back({kernel.signature, pack(kernel), likely[index], certain[index],
                               withGeneral.contains(int(index))});
  }
  drafted.entry.plan = std::move(planned->plan);
  return drafted;
}

struct Variant {
  const Wanted &kernel;
  const sm::Target &target;
  manifest::Facts facts;
  std::string symbol;
  std::vector<manifest::Kernel *> records; ///< Its places in the manifest.
};

/// The variants of one target.
class Variants {
public:
  Variants(const sm::Target &target, std::deque<Variant> &all) : target(target), all(all) {}

  /// `records` must not move until the variants are compiled.
  void add(const Wanted &kernel, bool isEntry, std::vector<manifest::Kernel> &records) {
    records.resize(kernel.hasGeneral ? 2 : 1);
    find(kernel, isEntry, "_fast", kernel.likely).records.push_back(&records[0]);
    if (kernel.hasGeneral)
      find(kernel, isEntry, "_general", kernel.certain).records.push_back(&records[1]);
  }

private:
  /// An entry's own code always bears its name.
  Variant &find(const Wanted &kernel, bool isEntry, const char *suffix, manifest::Facts facts) {
    const std::string &name = kernel.signature.name;
    Variant *&known = byCode[encode(kernel.ir.digest, facts)];
    if (known && (!isEntry || known->kernel.signature.name == name))
      return *known;
    // A kernel may be an entry and be launched by funcs, with other parameters each time.
    std::string symbol = name + suffix;
    for (int copy = 2; !symbols.insert(symbol).second; ++copy)
      symbol = core::concat(name, suffix, copy);
    known = &all.emplace_back(kernel, target, std::move(facts), symbol);
    return *known;
  }

  const sm::Target &target;
  std::deque<Variant> &all;
  std::map<std::string, Variant *> byCode;
  std::set<std::string> symbols;
};

} // namespace

Expected<std::string> writeModule(Source &source, std::span<const Request> entries,
                                  std::span<const sm::Target *const> targets,
                                  core::Operands examples) {
  auto drafts = source.forEach<Drafted>(
      targets.size() * entries.size(), [&](std::size_t index, Warnings &heard) {
        return draft(source, entries[index % entries.size()], *targets[index / entries.size()],
                     examples, heard);
      });
  TILE_TRY(drafts);
  auto draftsFor = [&](std::size_t target) {
    return std::span(*drafts).subspan(target * entries.size(), entries.size());
  };

  std::deque<Variant> all;
  for (auto [index, target] : llvm::enumerate(targets)) {
    Variants variants(*target, all);
    for (auto &[entry, kernels] : draftsFor(index))
      for (bool isEntry = !isFunc(entry.signature); auto [at, kernel] : llvm::enumerate(kernels))
        variants.add(kernel, isEntry, isEntry ? entry.variants : entry.kernels[at].variants);
  }
  auto compiled = source.forEach<codegen::CompiledKernel>(
      all.size(), [&](std::size_t index, Warnings &heard) -> Expected<codegen::CompiledKernel> {
        const Variant &variant = all[index];
        Expected<Lowered> kernel = unpack(variant.kernel.ir, variant.kernel.signature);
        TILE_TRY(kernel);
        return source.compile(kernel->instance, variant.facts, variant.symbol, variant.target,
                              &heard);
      });
  TILE_TRY(compiled);

  const core::Options &options = source.options;
  std::vector<std::string> parts;
  for (auto [index, target] : llvm::enumerate(targets)) {
    manifest::Module module{{std::string(target->name),
                             options.hints,
                             options.precise,
                             /*debug=*/true,
                             {},
                             source.text->files,
                             int(options.language),
                             source.text->gradients,
                             options.deterministic}};
    int leastVersion = 0;
    for (auto [variant, code] : llvm::zip_equal(all, *compiled)) {
      if (&variant.target != target)
        continue;
      for (manifest::Kernel *record : variant.records)
        *record = code.kernel;
      leastVersion = std::max(leastVersion, codegen::leastPtxVersion(code));
      module.texts[variant.symbol] = std::move(code.ptx);
    }
    for (Drafted &drafted : draftsFor(index))
      module.manifest.entries.push_back(std::move(drafted.entry));
    Expected<std::string> preamble = source.preamble(*target, leastVersion);
    TILE_TRY(preamble);
    module.preamble = std::move(*preamble);
    parts.push_back(manifest::writeModule(module));
  }
  return parts.size() == 1 ? parts[0] : manifest::joinModules(parts);
}

} // namespace tilec::jit
