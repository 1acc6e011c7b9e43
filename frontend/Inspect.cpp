//===- Inspect.cpp - What an editor shows of a file -----------------------===//
#include "frontend/Inspect.h"

#include "frontend/Environment.h"
#include "frontend/Imports.h"
#include "frontend/builtins/Builtin.h"
#include "frontend/check/Entry.h"
#include "frontend/check/Outline.h"
#include "frontend/check/Sightings.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

namespace tilec::frontend {
namespace {

namespace json = llvm::json;

constexpr std::array tags = {
#define TILE_MISTAKE(name, tag) tag,
#include "frontend/syntax/Mistakes.def"
};

std::string asUtf8(const std::string &text) {
  return json::isUTF8(text) ? text : json::fixUTF8(text);
}

json::Object at(Place place) {
  return json::Object{
      {"file", asUtf8(place.source->name)}, {"line", place.line}, {"column", place.column}};
}

json::Object at(Place place, const std::string &message) {
  json::Object object = at(place);
  object["message"] = asUtf8(message);
  return object;
}

std::string spellParameters(llvm::ArrayRef<Parameter> parameters) {
  auto one = [](const Parameter &each) {
    return each.name +
           (each.type ? ": " + each.mode + (each.mode.empty() ? "" : " ") + spell(*each.type)
                      : "") +
           (each.value.is(Expr::Kind::Omitted) ? "" : " = " + spell(each.value));
  };
  return llvm::join(llvm::map_range(parameters, one), ", ");
}

std::string declarationOf(const Item &item) {
  if (item.kind == Item::Kind::Const)
    return "const " + item.name + " = " + spell(item.value);
  std::string text = item.kind == Item::Kind::Helper ? "def "
                     : item.kind == Item::Kind::Func ? "func "
                                                     : "kernel ";
  text += item.name +
          (item.parameters.empty() ? "" : "[" + spellParameters(item.parameters) + "]") + "(" +
          spellParameters(item.arguments) + ")";
  std::string results = llvm::join(
      llvm::map_range(item.results, [](const TypeExpr &type) { return spell(type); }), ", ");
  return results.empty()
             ? text
             : text + " -> " + (item.results.size() > 1 ? "(" + results + ")" : results);
}

/// The string that its body starts with, or null.
const std::string *docstringOf(const Item &item) {
  bool has = !item.body.empty() && item.body[0].kind == Statement::Kind::Evaluate &&
             item.body[0].exprs[0].is(Expr::Kind::String);
  return has ? &item.body[0].exprs[0].text : nullptr;
}

json::Object describe(Place place, const Sighting &sighting) {
  json::Object object = at(place);
  std::vector<std::string> lines;
  if (const Builtin *builtin = sighting.builtin)
    lines.push_back(std::string(builtin->name) + "(" + std::string(builtin->parameters) + ")");
  if (const Item *item = sighting.item) {
    lines.push_back(declarationOf(*item));
    if (const std::string *about = docstringOf(*item))
      object["about"] = asUtf8(*about);
    if (prelude().find(item->name) != item)
      object["definition"] = at(item->place);
  }
  llvm::append_range(lines, sighting.values);
  object["code"] = asUtf8(llvm::join(lines, "\n"));
  return object;
}

class Inspector {
public:
  bool parse(std::string_view text, std::string_view fileName, const ImportReader &readImport) {
    return attempt([&] { parseWithImports(file, text, fileName, readImport); });
  }

  void check(mlir::MLIRContext &context, const manifest::Definitions &definitions) {
    std::vector<EntryOutline> entries;
    attempt([&] { entries = outline(file); });
    for (const EntryOutline &entry : entries) {
      const Item &item = *file.find(entry.name);
      if (!isOwn(item.place))
        continue;
      manifest::Definitions own = definitions;
      std::erase_if(own, [&](const auto &each) { return !entry.takes(each.first); });
      attempt(
          [&] {
            checkEntry(context, file, prelude(), Language::Checked, item, entry, own, nullptr,
                       &sightings);
          },
          &item);
    }
  }

  std::string finish(bool parsed) {
    for (const Item &item : file.items)
      if (auto [source, line, column] = item.place; item.kind != Item::Kind::Import)
        sightings.byPlace[{source, line, column}].item = &item;
    json::Array shown;
    for (const auto &[place, sighting] : sightings.byPlace)
      if (sighting.item || sighting.builtin || !sighting.values.empty())
        shown.push_back(describe(std::make_from_tuple<Place>(place), sighting));
    std::string text;
    llvm::raw_string_ostream(text) << json::Value(json::Object{
        {"parsed", parsed}, {"mistakes", std::move(mistakes)}, {"sightings", std::move(shown)}});
    return text;
  }

private:
  bool isOwn(Place place) const { return place.source == file.sources[0].get(); }

  /// The `import` of this file that has led to `source`.
  Place importOf(const Source *source) const {
    Place last{file.sources[0].get()};
    for (const Item &item : file.items) {
      if (item.place.source == source)
        break;
      if (item.kind == Item::Kind::Import && isOwn(item.place))
        last = item.place;
    }
    return last;
  }

  /// Records what `work` throws. `entry` is the one that it checks, if any.
  bool attempt(llvm::function_ref<void()> work, const Item *entry = nullptr) {
    try {
      work();
      return true;
    } catch (const Diagnostic &mistake) {
      add(mistake, entry);
    } catch (const Diagnostics &found) {
      for (const Diagnostic &mistake : found)
        add(mistake, entry);
    } catch (const Error &error) {
      add({Mistake::Declaration, entry ? entry->place : importOf(nullptr), error.message}, entry);
    }
    return false;
  }

  /// One that is in another file is shown at the line that has led there.
  void add(Diagnostic mistake, const Item *entry) {
    if (!isOwn(mistake.place)) {
      auto use = llvm::find_if(mistake.notes, [&](auto &note) { return isOwn(note.place); });
      Place shown = use != mistake.notes.end() ? use->place
                    : entry                    ? entry->place
                                               : importOf(mistake.place.source);
      mistake.notes.insert(mistake.notes.begin(), {mistake.place, "the mistake is here"});
      mistake.message = "in " + llvm::sys::path::filename(mistake.place.source->name).str() +
                        ", line " + std::to_string(mistake.place.line) + ": " + mistake.message;
      mistake.place = shown;
    }
    // Several entries may call one helper.
    if (!seen.emplace(mistake.place.line, mistake.place.column, mistake.message).second)
      return;
    json::Array notes;
    for (const Diagnostic::Note &note : mistake.notes)
      if (note.place != mistake.place && note.place.source != prelude().sources[0].get())
        notes.push_back(at(note.place, note.message));
    json::Object object = at(mistake.place, mistake.message);
    object["tag"] = tags[int(mistake.kind)];
    object["notes"] = std::move(notes);
    mistakes.push_back(std::move(object));
  }

  File file;
  Sightings sightings;
  json::Array mistakes;
  std::set<std::tuple<int, int, std::string>> seen;
};

} // namespace

std::string inspect(mlir::MLIRContext &context, std::string_view text, std::string_view fileName,
                    const ImportReader &readImport, const manifest::Definitions &definitions) {
  Inspector inspector;
  bool parsed = inspector.parse(text, fileName, readImport);
  loadDialects(context);
  if (parsed)
    inspector.check(context, definitions);
  return inspector.finish(parsed);
}

} // namespace tilec::frontend
