const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const [command, ...args] = workspace.getConfiguration("ursid").get("command");
  // By name, since other extensions give these files languages of their own. A fix can edit the last two.
  const pattern = "**/{*.sql,*.py,*.yml,*.yaml,requirements.txt,pyproject.toml}";
  client = new LanguageClient("ursid", "Ursid", { command, args }, { documentSelector: [{ scheme: "file", pattern }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
