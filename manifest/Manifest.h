//===- Manifest.h - The .ptx file as a module -----------------------------===//
//
// A module is one PTX file: a comment block that holds the manifest as JSON,
// a preamble, and the text of each variant after a line that names it. See
// docs/module-format.md.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "manifest/Kernel.h"
#include "manifest/LaunchPlan.h"
#include "manifest/Signature.h"
#include "support/Expected.h"

#include <span>

namespace tilec::manifest {

/// The newest format that this release reads. It writes the oldest that can hold a module.
constexpr int formatVersion = 5;
constexpr std::size_t maxModuleSize = 64 << 20;

struct SourceFile {
  std::string name, text;
  std::map<std::string, std::string> imports; ///< The name of the file that each path led to.
};

inline bool isFunc(const Signature &signature) { return signature.grid.empty(); }

/// One of the kernels that a plan launches.
struct PlannedKernel {
  Signature signature;
  /// As in `Entry`. If none serves a call, the launcher takes another candidate.
  std::vector<Kernel> variants;
};

/// A kernel has `variants`, and a `func` has a `plan` and its `kernels`.
struct Entry {
  Signature signature;
  Definitions definitions;      ///< What `-D` set for this entry.
  std::vector<Kernel> variants; ///< The launcher takes the first whose facts hold.
  LaunchPlan plan;
  std::vector<PlannedKernel> kernels;

  /// Its own variants, and those of its kernels.
  std::vector<const Kernel *> allVariants() const;
};

/// The rules under which a source was written, and so under which it is compiled again.
enum class Language {
  Unchecked = 1, ///< A func's subscripts are a kernel's.
  Checked,
};

/// Which funcs get the entries of `--grad`.
struct Gradients {
  int order = 0; ///< How many times a func can be differentiated.
  /// The arguments that get gradients, each as `ARGUMENT` or `FUNC.ARGUMENT`; or none, for all.
  std::vector<std::string> wrt;
  std::map<std::string, int> saved; ///< How many tensors each func's forward pass gives for that.
  /// For each type parameter that the module defines, 1 if it is a float, and otherwise 0.
  std::map<std::string, int> floats;
};

struct Manifest {
  std::string arch;
  std::map<std::string, int> hints;
  bool precise = false, debug = false;
  std::vector<Entry> entries;
  std::vector<SourceFile> sources; ///< The main file comes first.
  int language = int(Language::Unchecked);
  Gradients gradients;
  bool deterministic = false;
};

struct Module {
  Manifest manifest;
  std::string preamble;
  std::map<std::string, std::string> texts; ///< Each variant's PTX, by its symbol.
  /// How many of the file's lines lie between the preamble and each text.
  std::map<std::string, std::size_t> gaps;

  /// What a driver needs to run one variant, at the file's own line numbers.
  std::string ptxOf(const Kernel &variant) const;
};

/// The manifest as JSON, in ASCII.
std::string toJson(const Manifest &manifest);
/// Reads a manifest, and checks that every index in it is in range.
Expected<Manifest> fromJson(std::string_view text);

std::string writeModule(const Module &module);
/// Whether `text` starts as a module of any version does.
bool isModule(std::string_view text);
/// One file from those that `writeModule` gave for several targets.
std::string joinModules(std::span<const std::string> targets);
/// The same file, in about a fifth of the bytes.
std::string compressModule(std::string_view file);
/// One for each target.
Expected<std::vector<Module>> readModules(std::string_view text);

} // namespace tilec::manifest
