//===- Expression.h - The expressions of a chat template ------------------===//
//
// Each function that takes `rest` reads from its start, and moves that on.
//
//===----------------------------------------------------------------------===//
#pragma once

#include <nlohmann/json.hpp>

namespace llama {

inline constexpr std::string_view blanks = " \t\n\r\f\v";

void skipBlanks(std::string_view &rest);
/// Takes a sign or a whole word, if it is next.
bool take(std::string_view &rest, std::string_view wanted);
void expect(std::string_view &rest, std::string_view wanted);
std::string takeName(std::string_view &rest);

/// Unless it is `live`, an expression is only read, so it may use what is not supported.
nlohmann::json evaluate(std::string_view &rest, const nlohmann::json &variables, bool live);

bool isTrue(const nlohmann::json &value);
std::string toText(const nlohmann::json &value);

} // namespace llama
