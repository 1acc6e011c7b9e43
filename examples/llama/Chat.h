//===- Chat.h - Words a question as the model was trained to see it -------===//
#pragma once

#include "examples/common/Files.h"

namespace llama {

using namespace example;

struct Chat {
  /// From chat_template.jinja or tokenizer_config.json. Nothing if the model has no template.
  static std::optional<Chat> read(const Path &folder);

  /// The text that the answer will continue.
  std::string ask(const std::optional<std::string> &system, const std::string &question) const;

  Path file;
  std::string source;
  Json variables;
};

} // namespace llama
