//===- Header.cpp - A C++ header that embeds a module ---------------------===//
//
// A user's text reaches it only as an escaped string, or as a name that has been made
// an identifier of its own. Any identifier may be a macro of the includer's, so
// the preprocessor gives such a one another name for the length of the header.
//
//===----------------------------------------------------------------------===//
#include "tools/tilec/Header.h"

#include "manifest/Element.h"
#include "runtime/core/Message.h"

#include <cmath>
#include <set>
#include <sstream>

namespace tilec::cli {
namespace {

using core::concat;
using manifest::Argument;
using manifest::ElementType;

/// C++'s keywords, the usual macros in lower case, and the names that the header uses itself.
constexpr std::string_view reserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class compl concept const consteval constexpr constinit const_cast continue co_await"
    " co_return co_yield decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " return short signed sizeof static static_assert static_cast struct switch template this"
    " thread_local throw true try typedef typeid typename typeof union unsigned using virtual void"
    " volatile wchar_t while xor xor_eq assert errno linux unix stdin stdout stderr NULL EOF NAN"
    " INFINITY contract_assert defined std tile embedded entries stream ";

/// Hands out identifiers that differ from each other.
class Scope {
public:
  /// `all` gathers those of every scope.
  explicit Scope(std::set<std::string> &all) : all(all) {}

  std::string add(std::string_view wanted) {
    std::string name;
    for (unsigned char each : wanted)
      name += each < 128 && std::isalnum(each) ? static_cast<char>(each) : '_';
    if (name.empty() || !std::isalpha(static_cast<unsigned char>(name[0])))
      name.insert(0, "n");
    while (reserved.find(concat(" ", name, " ")) != std::string_view::npos ||
           !taken.insert(name).second)
      name += '_';
    all.insert(name);
    return name;
  }

private:
  std::set<std::string> taken, &all;
};

/// Within `body`, each of `names` that is a macro gains a `_`, or as many as make it unique.
std::string guarded(const std::string &body, const std::set<std::string> &names) {
  std::string before, after;
  std::set<std::string> taken = names;
  for (const std::string &name : names) {
    std::string spare = name;
    while (!taken.insert(spare).second)
      spare += '_';
    before += concat("#pragma push_macro(\"", name, "\")\n#ifdef ", name, "\n#undef ", name,
                     "\n#define ", name, " ", spare, "\n#endif\n");
    after += concat("#pragma pop_macro(\"", name, "\")\n");
  }
  return concat("// A name that is a macro gains a `_`.\n", before, "\n", body, "\n", after);
}

/// As string literals, one for each line.
std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (unsigned char each : text)
    if (each == '\n')
      result += "\\n\"\n\"";
    else if (each == '\t')
      result += "\\t";
    else if (each == '"' || each == '\\' || each == '?')
      result += {'\\', static_cast<char>(each)};
    else if (each < ' ' || each > '~')
      result += concat("\\", each >> 6, each >> 3 & 7, each & 7);
    else
      result += static_cast<char>(each);
  return result + "\"";
}

std::string typeOf(const Argument &argument) {
  if (argument.isTensor)
    return "const ::tile::Tensor &";
  if (argument.type == ElementType::Bool)
    return "bool";
  if (isFloat(argument.type))
    return argument.type == ElementType::F64 ? "double" : "float";
  return concat("::std::", isSigned(argument.type) ? "" : "u", "int", 8 * bytesOf(argument.type),
                "_t");
}

/// As in `out bf16[M, N]`. A comment takes no line break or backslash from it.
std::string describe(const Argument &argument) {
  std::string text = argument.mode == manifest::Mode::In    ? ""
                     : argument.mode == manifest::Mode::Out ? "out "
                                                            : "inout ";
  text += nameOf(argument.type);
  for (const manifest::Extent &extent : argument.shape)
    text += concat(&extent == argument.shape.data() ? "[" : ", ", extent.text);
  text += !argument.isTensor ? "" : argument.shape.empty() ? "[]" : "]";
  std::erase_if(text, [](unsigned char each) { return each < ' ' || each > '~' || each == '\\'; });
  return text;
}

/// Results come before the arguments that have defaults, so that those can be left out.
void writeFunction(std::ostream &out, const manifest::Signature &signature,
                   const std::string &function, Scope scope) {
  std::string required, optional, passed;
  for (const Argument &argument : signature.arguments) {
    if (argument.absent) {
      passed += ", ::std::nullopt";
      continue;
    }
    std::string name = scope.add(argument.name), type = typeOf(argument);
    out << "/// " << name << ": " << describe(argument) << "\n";
    if (argument.defaultValue) {
      optional += concat(",\n    ::std::optional<", type, "> ", name, " = ::std::nullopt");
      passed += concat(", ", name, " ? ::tile::Value(*", name, ") : ::tile::Value()");
    } else {
      required += concat(",\n    ", type, argument.isTensor ? "" : " ", name);
      passed += concat(", ", name);
    }
  }
  out << "inline ::tile::Result<void> " << function << "(\n    ::tile::StreamRef stream" << required
      << optional << ") {\n  if (!entries::" << function << "())\n    return entries::" << function
      << "().error();\n  return (*entries::" << function << "())(stream" << passed << ");\n}\n\n";
}

} // namespace

std::string headerFor(std::string_view text, const manifest::Manifest &manifest,
                      std::string_view stem) {
  std::ostringstream out;
  std::set<std::string> names;
  std::string space = Scope(names).add(stem);
  out << "namespace tile::modules::" << space << " {\n"
      << "// The linker must not take another module of this name for this one.\n"
      << "inline namespace module_" << std::hash<std::string_view>()(text) << " {\n\n"
      << "inline const ::tile::Result<::tile::Module> &embedded();\n\n"
      << "/// For plans and shapes.\nnamespace entries {\n";
  Scope scope(names);
  std::vector<std::string> functions;
  for (const manifest::Entry &entry : manifest.entries)
    out << "inline const ::tile::Result<::tile::Entry> &"
        << functions.emplace_back(scope.add(entry.signature.name))
        << "() {\n  static const ::tile::Result<::tile::Entry> entry =\n      embedded() ? "
        << "embedded()->entry(" << quoted(entry.signature.name) << ") : embedded().error();\n"
        << "  return entry;\n}\n";
  out << "} // namespace entries\n\n";
  for (std::size_t i = 0; i < functions.size(); ++i)
    writeFunction(out, manifest.entries[i].signature, functions[i], Scope(names));
  out << "inline const ::tile::Result<::tile::Module> &embedded() {\n"
      << "#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n"
      << "  static const char text[] =\n"
      << quoted(manifest::compressModule(text)) << ";\n#pragma GCC diagnostic pop\n"
      << "  static const auto module = ::tile::Module::fromSource({text, sizeof text - 1}, {}, \""
      << space << "\");\n  return module;\n}\n\n}\n} // namespace tile::modules::" << space << "\n";
  return "// Written by tilec. Link tile::runtime, or tile::tile.\n#pragma once\n\n"
         "#include <tile/tile.hpp>\n\n" +
         guarded(out.str(), names);
}

} // namespace tilec::cli
