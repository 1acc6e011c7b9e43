// Starts `tilec lsp` for .tile files.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

exports.activate = async (context) => {
  const settings = vscode.workspace.getConfiguration("tile");
  const watcher = vscode.workspace.createFileSystemWatcher("**/*.tile");
  const client = new LanguageClient(
    "tile",
    "Tile",
    { command: settings.get("command"), args: ["lsp", ...settings.get("options")] },
    { documentSelector: [{ language: "tile" }], synchronize: { fileEvents: watcher } },
  );
  context.subscriptions.push(watcher, client);
  await client.start();
};
