"""`ursid lsp` as a process, driven by pygls's client. A `‸` in a text marks the cursor."""

import asyncio
import os
import sys
import threading
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient

CURSOR = "‸"
MARKDOWN = [types.MarkupKind.Markdown]
CAPABLE = types.ClientCapabilities(
    workspace=types.WorkspaceClientCapabilities(
        workspace_edit=types.WorkspaceEditClientCapabilities(True, [types.ResourceOperationKind.Create])
    ),
    text_document=types.TextDocumentClientCapabilities(
        hover=types.HoverClientCapabilities(content_format=MARKDOWN),
        completion=types.CompletionClientCapabilities(
            completion_item=types.ClientCompletionItemOptions(documentation_format=MARKDOWN),
            completion_list=types.CompletionListCapabilities(item_defaults=["editRange"]),
        ),
    ),
)
_PATIENCE = 60


class Editor:
    def __init__(self, root):
        self.root, self.client = Path(root), LanguageClient("tests", "1")
        self.published, self.shown, self._versions, self._counter = {}, [], {}, count(1)
        self._news, self._loop = threading.Condition(), asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.client.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: self.shown.append(params.message))

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def published(params):
            with self._news:
                self.published[params.uri] = params
                self._news.notify_all()

    @property
    def process(self):
        return self.client._server

    def wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(_PATIENCE)

    def request(self, method, params):
        async def send():
            return await self.client.protocol.send_request_async(method, params)

        return self.wait(send())

    def notify(self, method, params):
        self._loop.call_soon_threadsafe(self.client.protocol.notify, method, params)

    def uri(self, file):
        return file if "://" in file or file.startswith("untitled:") else (self.root / file).as_uri()

    def type(self, file, text):
        """Opens the file with that text, or changes it. Gives the cursor's position, in UTF-16."""
        uri, lines = self.uri(file), text.partition(CURSOR)[0].split("\n")
        is_new = uri not in self._versions
        # None is used twice, so that what was said before a file was closed cannot pass for news.
        self._versions[uri] = version = next(self._counter)
        if is_new:
            opened = types.TextDocumentItem(uri, "sql", version, text.replace(CURSOR, ""))
            self.notify(types.TEXT_DOCUMENT_DID_OPEN, types.DidOpenTextDocumentParams(opened))
        else:
            change = types.TextDocumentContentChangeWholeDocument(text.replace(CURSOR, ""))
            changed = types.DidChangeTextDocumentParams(types.VersionedTextDocumentIdentifier(version, uri), [change])
            self.notify(types.TEXT_DOCUMENT_DID_CHANGE, changed)
        return types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)

    def change(self, file, *parts):
        """Each part is a line, the first and the last character there, and the new text."""
        self._versions[uri := self.uri(file)] = version = next(self._counter)
        changes = [
            types.TextDocumentContentChangePartial(
                types.Range(types.Position(line, start), types.Position(line, end)), text
            )
            for line, start, end, text in parts
        ]
        changed = types.DidChangeTextDocumentParams(types.VersionedTextDocumentIdentifier(version, uri), changes)
        self.notify(types.TEXT_DOCUMENT_DID_CHANGE, changed)

    def close(self, file):
        del self._versions[self.uri(file)]
        self.notify(types.TEXT_DOCUMENT_DID_CLOSE, types.DidCloseTextDocumentParams(self._named(file)))

    def close_all(self):
        for uri in list(self._versions):
            self.close(uri)

    def _named(self, file):
        return types.TextDocumentIdentifier(self.uri(file))

    def diagnostics(self, file, until=lambda found: True):
        """Waits for those of the file's latest text, and then for the condition."""
        uri = self.uri(file)

        def have_come():
            last = self.published.get(uri)
            return last and last.version == self._versions.get(uri) and until(last.diagnostics)

        with self._news:
            assert self._news.wait_for(have_come, _PATIENCE), self.published
            return list(self.published[uri].diagnostics)

    def complete(self, file, text):
        return self.complete_at(file, self.type(file, text))

    def complete_at(self, file, position):
        asked = types.CompletionParams(self._named(file), position)
        found = self.request(types.TEXT_DOCUMENT_COMPLETION, asked)
        for each in found.items if found else ():
            text = each.text_edit_text or each.label
            each.text_edit = each.text_edit or types.TextEdit(found.item_defaults.edit_range, text)
        return {each.label: each for each in found.items} if found else {}

    def hover(self, file, text):
        found = self.request(types.TEXT_DOCUMENT_HOVER, types.HoverParams(self._named(file), self.type(file, text)))
        return found.contents.value if found else ""

    def definitions(self, file, text):
        return self.request(
            types.TEXT_DOCUMENT_DEFINITION, types.DefinitionParams(self._named(file), self.type(file, text))
        )

    def references(self, file, text, declared=True):
        asked = types.ReferenceParams(types.ReferenceContext(declared), self._named(file), self.type(file, text))
        return self.request(types.TEXT_DOCUMENT_REFERENCES, asked)

    def actions(self, file, text):
        at = self.type(file, text)
        asked = types.CodeActionParams(self._named(file), types.Range(at, at), types.CodeActionContext([]))
        return self.request(types.TEXT_DOCUMENT_CODE_ACTION, asked)

    def ends(self):
        """Waits for the server's exit status."""
        return self.wait(self.process.wait())


@contextmanager
def editing(root, capabilities=CAPABLE, folders=None, variables=None, **initial):
    """`folders` are the workspace's: by default the root."""
    editor, command = Editor(root), [sys.executable, "-m", "ursid_cli", "lsp", "--stdio"]
    editor.wait(editor.client.start_io(*command, env=os.environ | (variables or {})))
    try:
        named = [types.WorkspaceFolder(each.as_uri(), each.name) for each in ([root] if folders is None else folders)]
        asked = types.InitializeParams(capabilities, workspace_folders=named or None, **initial)
        editor.offered = editor.request(types.INITIALIZE, asked).capabilities
        editor.notify(types.INITIALIZED, types.InitializedParams())
        yield editor
    finally:
        if editor.process.returncode is None:
            editor.process.kill()
        editor.ends()
        editor.wait(editor.client.stop())
