//===- Frontend.h - From source text to the tile dialect ------------------===//
//
// A mistake in the program is an `ErrorCode::Program` whose message is ready to
// print: `FILE:LINE:COLUMN: error: ...`, the line and a caret, and likewise for
// each further mistake, with no final line break. A wrong entry name or
// definition is an `ErrorCode::Argument` with a plain message.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "dialects/tile/Entries.h"
#include "manifest/Manifest.h"
#include "manifest/Signature.h"
#include "support/Expected.h"

#include <functional>
#include <memory>

namespace tilec::frontend {

struct File;
struct DerivedEntry;
using manifest::Language;

/// The parameter that a signature has if it says `T[..., N]`: how many axes `...` stands for.
constexpr const char *leadingAxes = "...";

/// What is known of an argument before any parameter has a value.
struct ArgumentOutline {
  std::string name;
  bool isTensor = false;
  manifest::Mode mode = manifest::Mode::In;
  bool hasDefault = false; ///< For a tensor, that it defaults to `None`.
  /// The compile-time parameter that is its element type; empty if that type is fixed.
  std::string typeParameter;
  /// For each axis, the compile-time parameter that stands alone there, or an empty string. The
  /// first may be `leadingAxes` instead, which is no one axis.
  std::vector<std::string> axisParameters;
  bool isResult = false; ///< As in `manifest::Argument`.
  bool isSaved = false;  ///< By a forward pass. Its type and its axes depend on the parameters.

  bool hasLeadingAxes() const {
    return !axisParameters.empty() && axisParameters.front() == leadingAxes;
  }
  /// The parameters that a tensor of this shape shows, with their values. It has a negative extent
  /// where that is unknown.
  manifest::Definitions shownBy(std::span<const std::int64_t> shape) const;
};

/// An entry before any parameter has a value. Compiling just in time takes each parameter that is
/// left open from the first argument that names it as its `typeParameter` or on an axis.
struct EntryOutline {
  std::string name;
  std::vector<std::string> parameters;
  std::vector<std::string> dimensions;
  std::vector<ArgumentOutline> arguments;
  bool isFunc = false;
  std::string source; ///< The func that `--grad` has derived it from, if any.

  /// Whether `key` is a parameter, `leadingAxes`, a dimension or an optional tensor, which `-D` may
  /// set.
  bool takes(std::string_view key) const;
};

/// An entry that has been checked, with what only the tuner needs.
struct Instance : tile::EntryModule {
  /// From `@tune`. A name that is not a parameter is a hint.
  std::map<std::string, std::vector<manifest::Value>> candidates;
};

/// No source file may have more bytes than this, nor a file and its imports together.
constexpr std::size_t maxSourceSize = 1 << 20;

struct ImportedFile {
  /// For messages, and the `importer` of its own imports. Files of one name are one file, so two
  /// paths that lead to the same file must give the same name, the main file's too.
  std::string name;
  std::string text;
};

/// Finds the file that `import "path"` means in the file named `importer`. An error's message is
/// shown under the `import`. It is called only during `Program::parse`.
using ImportReader =
    std::function<Expected<ImportedFile>(const std::string &importer, const std::string &path)>;

/// A parsed source file, with all that it imports. It never changes, so copies are cheap and
/// threads may share one.
class Program {
public:
  /// `fileName` is for messages, locations and `readImport`, without which an `import` is an error.
  static Expected<Program> parse(std::string_view text, std::string_view fileName,
                                 const ImportReader &readImport = {});

  /// The same, with the entries of `--grad` after its own. What `gradients.saved` lacks is found
  /// with `definitions`, and added to it.
  Expected<Program> withGradients(mlir::MLIRContext &context, manifest::Gradients &gradients,
                                  const manifest::Definitions &definitions) const;

  std::string dumpAst() const;

  /// The entries, in the order of the source. There may be none.
  const std::vector<EntryOutline> &entries() const { return outlines; }

  /// Checks one entry and emits it. Parameters that `definitions` leaves open take their defaults;
  /// a definition that the entry does not take is an error. Loads the dialects that it needs.
  /// A module has one plan for all sizes, so its passes do not choose by size what they save.
  Expected<Instance> instantiate(mlir::MLIRContext &context, std::string_view entry,
                                 const manifest::Definitions &definitions,
                                 Language language = Language::Checked,
                                 bool isForModule = false) const;

private:
  std::shared_ptr<const File> file;
  std::vector<EntryOutline> outlines;
  std::map<std::string, std::shared_ptr<const DerivedEntry>, std::less<>> derived;
};

} // namespace tilec::frontend
