//===- Server.cpp - tilec lsp ---------------------------------------------===//
#include "tools/editor/server/Server.h"

#include "tools/editor/server/Workspace.h"

#include "llvm/Support/LSP/Transport.h"

#include <poll.h>
#include <unistd.h>

namespace tilec::editor {
namespace {

namespace json = llvm::json;
namespace lsp = llvm::lsp;

// LLVM's own records of these refuse a buffer that is no file.

struct Document {
  std::string uri;
  std::optional<std::int64_t> version;
  std::optional<std::string> text;
};
bool fromJSON(const json::Value &value, Document &document, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("uri", document.uri) && fields.map("version", document.version) &&
         fields.map("text", document.text);
}

/// The parameters of any message about one document.
struct Message {
  Document document;
  lsp::Position position;
  std::vector<lsp::TextDocumentContentChangeEvent> changes;
};
bool fromJSON(const json::Value &value, Message &message, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("textDocument", message.document) &&
         fields.mapOptional("position", message.position) &&
         fields.mapOptional("contentChanges", message.changes);
}

/// Calls `whenIdle` before it waits for a message. So a burst of keys is checked once.
class Input final : public lsp::JSONTransportInput {
public:
  explicit Input(std::function<void()> whenIdle) : whenIdle(std::move(whenIdle)) {
    std::setvbuf(stdin, nullptr, _IONBF, 0); // `poll` cannot see into a buffer.
  }

  bool hasError() const override { return file.hasError(); }
  bool isEndOfInput() const override { return file.isEndOfInput(); }
  llvm::LogicalResult readDelimitedMessage(std::string &text) override {
    return file.readDelimitedMessage(text);
  }
  llvm::LogicalResult readStandardMessage(std::string &text) override {
    if (pollfd input{STDIN_FILENO, POLLIN}; poll(&input, 1, 0) == 0)
      whenIdle();
    return file.readStandardMessage(text);
  }

private:
  lsp::JSONTransportInputOverFile file{stdin};
  std::function<void()> whenIdle;
};

class Server {
public:
  explicit Server(const tile::Options &options) : workspace(options) {
    handler.method("initialize", this, &Server::initialize);
    handler.method("shutdown", this, &Server::shutDown);
    handler.method("textDocument/hover", this, &Server::hover);
    handler.method("textDocument/definition", this, &Server::definition);
    handler.notification("textDocument/didOpen", this, &Server::change);
    handler.notification("textDocument/didChange", this, &Server::change);
    handler.notification("textDocument/didClose", this, &Server::close);
    handler.notification("textDocument/didSave", this, &Server::doubt);
    handler.notification("workspace/didChangeWatchedFiles", this, &Server::doubt);
  }

  Status run() {
    llvm::consumeError(transport.run(handler));
    if (!isShutDown)
      return Error{ErrorCode::Io, "the editor has left without saying `shutdown`"};
    return {};
  }

private:
  using Reply = lsp::Callback<json::Value>;

  void initialize(const lsp::NoParams &, Reply reply) {
    json::Object sync{
        {"openClose", true}, {"change", int(lsp::TextDocumentSyncKind::Full)}, {"save", true}};
    reply(json::Object{{"serverInfo", json::Object{{"name", "tilec"}, {"version", tile_version()}}},
                       {"capabilities", json::Object{{"textDocumentSync", std::move(sync)},
                                                     {"hoverProvider", true},
                                                     {"definitionProvider", true}}}});
  }

  void shutDown(const lsp::NoParams &, Reply reply) {
    isShutDown = true;
    reply(nullptr);
  }

  void hover(const Message &message, Reply reply) {
    publish();
    reply(workspace.hover(message.document.uri, message.position));
  }

  void definition(const Message &message, Reply reply) {
    publish();
    reply(workspace.definition(message.document.uri, message.position));
  }

  void change(const Message &message) {
    const auto &[uri, version, text] = message.document;
    if (text || !message.changes.empty())
      workspace.set(uri, version.value_or(0), text ? *text : message.changes.back().text);
  }

  void close(const Message &message) {
    workspace.close(message.document.uri);
    report(json::Object{{"uri", message.document.uri}, {"diagnostics", json::Array()}});
  }

  void doubt(const lsp::NoParams &) { workspace.doubtImports(); }

  void publish() {
    for (json::Value &each : workspace.check())
      report(std::move(each));
  }

  void report(json::Value diagnostics) {
    transport.notify("textDocument/publishDiagnostics", std::move(diagnostics));
  }

  Workspace workspace;
  lsp::JSONTransport transport{std::make_unique<Input>([this] { publish(); }), llvm::outs()};
  lsp::MessageHandler handler{transport};
  bool isShutDown = false;
};

} // namespace

Status serve(const tile::Options &options) { return Server(options).run(); }

} // namespace tilec::editor
