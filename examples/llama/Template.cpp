//===- Template.cpp - The part of Jinja that chat templates use -----------===//
#include "Template.h"

#include "Expression.h"

namespace llama {
namespace {

using Json = nlohmann::json;

/// Reads and runs at once. A branch that is not taken is read too, but is not `live`.
class Renderer {
public:
  Renderer(std::string_view source, Json variables)
      : variables(std::move(variables)), source(source), rest(source) {}

  std::string render() {
    expectEnd(block(true), "");
    return output;
  }

private:
  /// Goes on to a tag that ends a block, and gives its name, or "" at the end of the template.
  std::string block(bool live) {
    while (true) {
      char kind = textUpToTag(live);
      if (kind == '\0')
        return "";
      if (kind == '#') {
        std::size_t end = rest.find("#}");
        if (end == rest.npos)
          throw std::runtime_error("a comment does not end");
        rest.remove_prefix(end - (end > 0 && rest[end - 1] == '-'));
        closeTag("#}");
      } else if (kind == '{') {
        Json value = evaluate(rest, variables, live);
        output += live ? toText(value) : "";
        closeTag("}}");
      } else if (std::string tag = takeName(rest); tag == "if") {
        branches(live);
      } else if (tag == "for") {
        loop(live);
      } else if (tag == "set") {
        std::string name = takeName(rest);
        expect(rest, "=");
        if (Json value = evaluate(rest, variables, live); live)
          variables[name] = std::move(value);
        closeTag("%}");
      } else {
        return tag;
      }
    }
  }

  /// Gives the tag's second character, or 0 if there is none.
  char textUpToTag(bool live) {
    std::size_t at = std::min({rest.find("{{"), rest.find("{%"), rest.find("{#")});
    std::string_view text = rest.substr(0, at);
    rest.remove_prefix(text.size());
    char kind = at == rest.npos ? '\0' : rest[1];
    char sign = rest.size() > 2 ? rest[2] : '\0';
    if (sign == '-') {
      text = text.substr(0, text.find_last_not_of(blanks) + 1);
    } else if (kind != '\0' && kind != '{' && sign != '+') {
      // A statement that starts its line takes that line's indentation with it.
      std::size_t kept = text.find_last_not_of(" \t") + 1;
      const char *first = text.data() + kept;
      if (first == source.data() || first[-1] == '\n')
        text = text.substr(0, kept);
    }
    output += live ? text : "";
    rest.remove_prefix(kind == '\0' ? 0 : sign == '-' || sign == '+' ? 3 : 2);
    return kind;
  }

  void closeTag(const std::string &end) {
    if (take(rest, "-" + end)) {
      skipBlanks(rest);
    } else if (!take(rest, "+" + end)) {
      expect(rest, end);
      rest.remove_prefix(end != "}}" && rest.starts_with('\n'));
    }
  }

  void expectEnd(const std::string &found, const std::string &wanted) {
    if (found != wanted)
      throw std::runtime_error(found.empty() ? "`" + wanted + "` is missing"
                                             : "the tag `" + found + "` is not supported there");
    if (!wanted.empty())
      closeTag("%}");
  }

  void branches(bool live) {
    std::string tag = "elif";
    while (tag == "elif" || tag == "else") {
      bool holds = tag == "else" || isTrue(evaluate(rest, variables, live));
      closeTag("%}");
      tag = block(live && holds);
      live = live && !holds;
    }
    expectEnd(tag, "endif");
  }

  void loop(bool live) {
    std::string name = takeName(rest);
    while (!live && take(rest, ","))
      takeName(rest);
    expect(rest, "in");
    Json items = evaluate(rest, variables, live);
    if (live && !items.is_array())
      throw std::runtime_error("`for " + name + "` is not over a list");
    closeTag("%}");
    std::string_view body = rest;
    const Json outer = variables; // What a round sets ends with it.
    for (std::size_t i = 0; live && i < items.size(); ++i) {
      variables[name] = items[i];
      variables["loop"] = {{"index0", i},
                           {"index", i + 1},
                           {"first", i == 0},
                           {"last", i + 1 == items.size()},
                           {"length", items.size()}};
      block(true);
      variables = outer;
      rest = body;
    }
    expectEnd(block(false), "endfor");
  }

  Json variables;
  std::string_view source, rest;
  std::string output;
};

} // namespace

std::string renderTemplate(std::string_view source, Json variables) {
  source.remove_suffix(source.ends_with('\n'));
  return Renderer(source, std::move(variables)).render();
}

} // namespace llama
