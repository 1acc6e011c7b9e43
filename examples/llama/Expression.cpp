//===- Expression.cpp - The expressions of a chat template ----------------===//
#include "Expression.h"

#include <algorithm>
#include <cctype>
#include <ctime>

namespace llama {
namespace {

using Json = nlohmann::json;
using Values = std::vector<Json>;

/// Jinja's value of a name that has none.
Json undefined() { return Json::binary({}); }
bool isDefined(const Json &value) { return !value.is_binary(); }

[[noreturn]] void unsupported(const std::string &what) {
  throw std::runtime_error(what + " is not supported");
}

[[noreturn]] void unexpected(std::string_view rest) {
  throw std::runtime_error("it cannot be read from `" + std::string(rest.substr(0, 30)) + "` on");
}

bool isNamePart(char each) { return std::isalnum(static_cast<unsigned char>(each)) || each == '_'; }

std::string trimmed(const std::string &text) {
  std::size_t end = text.find_last_not_of(blanks) + 1;
  std::size_t start = std::min(text.find_first_not_of(blanks), end);
  return text.substr(start, end - start);
}

Json itemOf(const Json &whole, const Json &key) {
  if (whole.is_object() && key.is_string())
    return whole.value(key.get<std::string>(), undefined());
  if (!whole.is_array() || !key.is_number_integer())
    unsupported("a subscript of this " + std::string(whole.type_name()));
  std::int64_t size = std::ssize(whole), index = key;
  return index >= size || index < -size ? undefined() : whole[index < 0 ? index + size : index];
}

Json sliceOf(const Json &list, const Json &from, const Json &to) {
  const auto &items = list.get_ref<const Json::array_t &>();
  std::int64_t size = std::ssize(items);
  auto place = [&](const Json &bound, std::int64_t usual) {
    std::int64_t index = bound.is_null() ? usual : bound.get<std::int64_t>();
    return items.begin() + std::clamp<std::int64_t>(index < 0 ? index + size : index, 0, size);
  };
  return Json::array_t(place(from, 0), std::max(place(from, 0), place(to, size)));
}

bool contains(const Json &whole, const Json &part) {
  if (whole.is_string())
    return whole.get<std::string>().find(part.get<std::string>()) != std::string::npos;
  return whole.is_object() ? whole.contains(part.get<std::string>())
                           : std::find(whole.begin(), whole.end(), part) != whole.end();
}

Json combine(std::string_view sign, const Json &left, const Json &right) {
  if (sign == "==" || sign == "!=")
    return (left == right) == (sign == "==");
  if (sign == "in")
    return contains(right, left);
  if (sign == "~" || (sign == "+" && left.is_string() && right.is_string()))
    return toText(left) + toText(right);
  if (!left.is_number_integer() || !right.is_number_integer() || (sign == "%" && right <= 0))
    unsupported("`" + std::string(sign) + "` of a " + left.type_name() + " and a " +
                right.type_name());
  std::int64_t a = left, b = right;
  if (sign == "+" || sign == "-" || sign == "%")
    return sign == "+" ? a + b : sign == "-" ? a - b : (a % b + b) % b;
  return sign == "<" ? a < b : sign == ">" ? a > b : sign == "<=" ? a <= b : a >= b;
}

bool passes(const Json &value, const std::string &test) {
  if (test == "defined" || test == "undefined")
    return isDefined(value) == (test == "defined");
  if (test == "none")
    return value.is_null();
  if (test == "string")
    return value.is_string();
  if (test == "mapping")
    return value.is_object();
  if (test == "iterable")
    return value.is_string() || value.is_structured() || !isDefined(value);
  unsupported("the test `" + test + "`");
}

/// A function; or a filter or a method, whose subject is the first argument.
Json call(const std::string &name, const Values &arguments) {
  if (arguments.size() != 1)
    unsupported("this call of `" + name + "`");
  const Json &subject = arguments[0];
  if (name == "trim" || name == "strip")
    return trimmed(toText(subject));
  if (name == "length" && subject.is_structured())
    return subject.size();
  if (name == "raise_exception")
    throw std::runtime_error(toText(subject));
  if (name != "strftime_now")
    unsupported("`" + name + "`");
  std::time_t now = std::time(nullptr);
  std::array<char, 256> text{};
  std::size_t length =
      std::strftime(text.data(), text.size(), toText(subject).c_str(), std::localtime(&now));
  return std::string(text.data(), length);
}

/// One function for each level of precedence, from the loosest on.
struct Evaluator {
  std::string_view &rest;
  const Json &variables;

  Json conditional(bool live) {
    // The value comes before the condition that says whether to work it out.
    std::string_view start = rest;
    either(false);
    if (take(rest, "if") && !isTrue(either(live)) && live)
      return take(rest, "else") ? conditional(true) : undefined();
    if (take(rest, "else"))
      conditional(false);
    return live ? Evaluator{start, variables}.either(true) : Json();
  }

  Json either(bool live) {
    Json value = both(live);
    while (take(rest, "or"))
      if (Json other = both(live && !isTrue(value)); !isTrue(value))
        value = std::move(other);
    return value;
  }

  Json both(bool live) {
    Json value = negation(live);
    while (take(rest, "and"))
      if (Json other = negation(live && isTrue(value)); isTrue(value))
        value = std::move(other);
    return value;
  }

  Json negation(bool live) {
    if (take(rest, "not"))
      return !isTrue(negation(live));
    Json value = binary(0, live);
    if (!take(rest, "not"))
      return value;
    expect(rest, "in");
    Json whole = binary(1, live);
    return live && !contains(whole, value);
  }

  Json binary(std::size_t level, bool live) {
    static const std::vector<std::vector<std::string_view>> levels = {
        {"==", "!=", "<=", ">=", "<", ">", "in"}, {"+", "-"}, {"~"}, {"%"}};
    if (level == levels.size())
      return suffixed(live);
    Json value = binary(level + 1, live);
    auto isNext = [&](std::string_view sign) { return !endsTag() && take(rest, sign); };
    while (true) {
      auto sign = std::ranges::find_if(levels[level], isNext);
      if (sign == levels[level].end())
        return value;
      Json other = binary(level + 1, live);
      value = live ? combine(*sign, value, other) : Json();
    }
  }

  bool endsTag() {
    skipBlanks(rest);
    std::string_view end = rest.substr(rest.starts_with('-') || rest.starts_with('+'));
    return end.starts_with("%}") || end.starts_with("}}");
  }

  Json suffixed(bool live) {
    Json value = primary(live);
    while (true) {
      if (take(rest, "[")) {
        value = subscript(value, live);
      } else if (take(rest, "is")) {
        bool wanted = !take(rest, "not");
        std::string test = takeName(rest);
        value = live && passes(value, test) == wanted;
      } else if (bool isFilter = take(rest, "|"); isFilter || take(rest, ".")) {
        std::string name = takeName(rest);
        bool hasArguments = take(rest, "(");
        Values arguments = hasArguments ? list(")", live) : Values();
        arguments.insert(arguments.begin(), value);
        if (live)
          value = isFilter || hasArguments ? call(name, arguments) : itemOf(value, name);
      } else {
        return value;
      }
    }
  }

  Json subscript(const Json &whole, bool live) {
    Json from, to;
    if (!take(rest, ":")) {
      from = conditional(live);
      if (take(rest, "]"))
        return live ? itemOf(whole, from) : Json();
      expect(rest, ":");
    }
    if (!take(rest, "]")) {
      to = conditional(live);
      expect(rest, "]");
    }
    return live ? sliceOf(whole, from, to) : Json();
  }

  Values list(std::string_view end, bool live) {
    Values values;
    while (!take(rest, end)) {
      values.push_back(conditional(live));
      if (!take(rest, ",") && (live || !take(rest, "="))) {
        expect(rest, end);
        break;
      }
    }
    return values;
  }

  Json primary(bool live) {
    if (take(rest, "["))
      return list("]", live);
    if (take(rest, "(")) {
      Json value = conditional(live);
      expect(rest, ")");
      return value;
    }
    if (rest.starts_with('"') || rest.starts_with('\''))
      return quoted();
    bool isNegative = take(rest, "-");
    std::string name = takeName(rest);
    if (isNegative || std::isdigit(name[0]))
      return Json::parse((isNegative ? "-" : "") + name);
    if (take(rest, "(")) {
      Values arguments = list(")", live);
      return live ? call(name, arguments) : Json();
    }
    static const Json constants = {{"true", true},
                                   {"True", true},
                                   {"false", false},
                                   {"False", false},
                                   {"none", nullptr},
                                   {"None", nullptr},
                                   // A template may ask whether this function is defined.
                                   {"strftime_now", true}};
    return variables.value(name, constants.value(name, undefined()));
  }

  std::string quoted() {
    constexpr std::string_view escapes = "ntr\\'\"", meanings = "\n\t\r\\'\"";
    std::string text;
    for (std::size_t i = 1; i < rest.size(); ++i) {
      if (rest[i] == rest[0]) {
        rest.remove_prefix(i + 1);
        return text;
      }
      if (rest[i] != '\\' || i + 1 == rest.size())
        text += rest[i];
      else if (std::size_t escape = escapes.find(rest[++i]); escape != escapes.npos)
        text += meanings[escape];
      else
        unsupported("the escape `" + std::string(rest.substr(i - 1, 2)) + "`");
    }
    unexpected(rest);
  }
};

} // namespace

void skipBlanks(std::string_view &rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(blanks), rest.size()));
}

bool take(std::string_view &rest, std::string_view wanted) {
  skipBlanks(rest);
  bool goesOn =
      rest.size() > wanted.size() && isNamePart(wanted.back()) && isNamePart(rest[wanted.size()]);
  if (!rest.starts_with(wanted) || goesOn)
    return false;
  rest.remove_prefix(wanted.size());
  return true;
}

void expect(std::string_view &rest, std::string_view wanted) {
  if (!take(rest, wanted))
    unexpected(rest);
}

std::string takeName(std::string_view &rest) {
  skipBlanks(rest);
  std::string name(rest.begin(), std::ranges::find_if_not(rest, isNamePart));
  if (name.empty())
    unexpected(rest);
  rest.remove_prefix(name.size());
  return name;
}

Json evaluate(std::string_view &rest, const Json &variables, bool live) {
  return Evaluator{rest, variables}.conditional(live);
}

bool isTrue(const Json &value) {
  if (value.is_boolean() || value.is_number())
    return value != false && value != 0;
  return isDefined(value) && !value.empty() && value != Json("");
}

std::string toText(const Json &value) {
  if (value.is_structured())
    unsupported("printing a whole " + std::string(value.type_name()));
  if (value.is_boolean() || value.is_null())
    return value.is_null() ? "None" : value == true ? "True" : "False";
  return value.is_string() ? value.get<std::string>() : isDefined(value) ? value.dump() : "";
}

} // namespace llama
