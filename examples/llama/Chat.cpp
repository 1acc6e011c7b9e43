//===- Chat.cpp - Words a question as the model was trained to see it -----===//
#include "Chat.h"

#include "Template.h"

namespace llama {

std::optional<Chat> Chat::read(const Path &folder) {
  Chat chat{.file = folder / "tokenizer_config.json"};
  const Json config = std::filesystem::exists(chat.file) ? readJson(chat.file) : Json::object();
  chat.variables = {{"add_generation_prompt", true}, {"tools", nullptr}, {"documents", nullptr}};
  // Such as `bos_token`, which is a text or has one.
  for (const auto &[key, token] : config.items())
    if (key.ends_with("_token") && (token.is_string() || token.contains("content")))
      chat.variables[key] = token.is_string() ? token : token["content"];

  Json source = config.value("chat_template", Json());
  for (const Json &named : source.is_array() ? Json(source) : Json())
    if (named.contains("template") && named.value("name", Json()) == "default")
      source = named["template"];
  if (Path own = folder / "chat_template.jinja"; std::filesystem::exists(own))
    source = readText(chat.file = own);
  if (source.is_null())
    return std::nullopt;
  if (!source.is_string())
    fail(chat.file, "`chat_template` must be a text, or a list that has one named `default`");
  chat.source = source;
  return chat;
}

std::string Chat::ask(const std::optional<std::string> &system, const std::string &question) const {
  Json all = variables;
  if (system)
    all["messages"].push_back({{"role", "system"}, {"content", *system}});
  all["messages"].push_back({{"role", "user"}, {"content", question}});
  try {
    return renderTemplate(source, std::move(all));
  } catch (const std::exception &error) {
    fail(file, std::string("its chat template cannot be used: ") + error.what() +
                   "; write the chat out yourself, and pass `--raw`");
  }
}

} // namespace llama
