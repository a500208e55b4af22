"""What the language server does with each of its client's messages."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcInternalError

from ursid.errors import Problem, UrsidError, listing
from ursid_editor.answers import Location
from ursid_editor.language import features
from ursid_editor.lsp import actions, answers, faults
from ursid_editor.lsp.protocol import Connection, end_with
from ursid_editor.lsp.session import File, Session
from ursid_editor.lsp.texts import ClientText
from ursid_editor.project.open_project import OpenProject
from ursid_editor.python.features import prepare

T = TypeVar("T")
_OPTIONS = ("environment", "variant")
# Far more than are ever busy, so that no request queues behind those that wait for jedi or the run store.
_THREADS = 64


class Server:
    """The event loop only takes messages in. All that needs a project is done on other threads."""

    session: Session

    def __init__(self, config_file: Path | None, environment: str, variant: str, overrides: list[str]) -> None:
        self._open = partial(
            OpenProject, config_file=config_file, environment=environment, variant=variant, overrides=overrides
        )
        self._client, self._threads = Connection(), ThreadPoolExecutor(_THREADS, "request")
        self._was_shut_down = False
        quick_fixes = types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix])
        handlers: list[tuple[str, Callable[..., Any], Any]] = [
            (types.INITIALIZE, self._initialize, None),
            (types.INITIALIZED, self._initialized, None),
            (types.SHUTDOWN, self._shut_down, None),
            (types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, self._folders_changed, None),
            (types.WORKSPACE_DID_CHANGE_WATCHED_FILES, self._files_changed, None),
            (types.TEXT_DOCUMENT_DID_OPEN, self._opened, None),
            (types.TEXT_DOCUMENT_DID_CHANGE, self._changed, None),
            (types.TEXT_DOCUMENT_DID_SAVE, self._saved, None),
            (types.TEXT_DOCUMENT_DID_CLOSE, self._closed, None),
            (types.TEXT_DOCUMENT_COMPLETION, self._completion, types.CompletionOptions(trigger_characters=["."])),
            (types.TEXT_DOCUMENT_HOVER, self._hover, None),
            (types.TEXT_DOCUMENT_DEFINITION, self._definition, None),
            (types.TEXT_DOCUMENT_REFERENCES, self._references, None),
            (types.TEXT_DOCUMENT_CODE_ACTION, self._code_actions, quick_fixes),
        ]
        # pygls marks each handler with attributes, which a method cannot take.
        for method, handler, options in handlers:
            self._client.feature(method, options)(partial(handler))

    def serve(self) -> int:
        """Until the client leaves. Gives the exit status that the protocol asks for."""
        self._client.serve_on_stdio()
        return 0 if self._was_shut_down else 1

    def _initialize(self, params: types.InitializeParams) -> None:
        given = params.initialization_options if isinstance(params.initialization_options, dict) else {}
        chosen = {name: value for name, value in given.items() if name in _OPTIONS and isinstance(value, str)}
        if unknown := given.keys() - chosen.keys():
            self._client.warn(
                f"Ursid cannot use the option {listing(sorted(unknown))}. It takes {listing(_OPTIONS)}, as text."
            )
        encoding = types.PositionEncodingKind(self._client.workspace.position_encoding).value
        open_project = partial(self._open, **{name: value for name, value in chosen.items() if value})
        self.session = Session(open_project, encoding, self._publish)
        end_with(params.process_id)

    def _initialized(self, _: object) -> None:
        workspace = self._client.workspace
        for uri in [each.uri for each in workspace.folders.values()] or filter(None, [workspace.root_uri]):
            self._meanwhile("search a folder", self.session.add_folder, uri)

    def _shut_down(self, _: object) -> None:
        self._was_shut_down = True

    def _folders_changed(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        for each in params.event.removed:
            self.session.remove_folder(each.uri)
        for each in params.event.added:
            self._meanwhile("search a folder", self.session.add_folder, each.uri)

    def _files_changed(self, params: types.DidChangeWatchedFilesParams) -> None:
        """We watch them too, but would hear of it only after the client's next request."""
        for each in params.changes:
            self.session.changed_on_disk(each.uri)

    def _opened(self, params: types.DidOpenTextDocumentParams) -> None:
        document = params.text_document
        self.session.set_text(document.uri, document.text, document.version)
        if (file := self.session.file(document.uri)) and file.name.endswith(".py"):
            self._meanwhile("prepare for Python", self._prepare_python, file)

    def _prepare_python(self, file: File) -> None:
        with file.checker.first_in_line():
            prepare(file.checker.project, file.name, lambda problem: self._client.warn(str(problem)))

    def _changed(self, params: types.DidChangeTextDocumentParams) -> None:
        self.session.change_text(params.text_document.uri, params.content_changes, params.text_document.version)

    def _saved(self, params: types.DidSaveTextDocumentParams) -> None:
        self.session.saved(params.text_document.uri)

    def _closed(self, params: types.DidCloseTextDocumentParams) -> None:
        self.session.set_text(params.text_document.uri, None)

    def _publish(self, uri: str, text: ClientText, problems: list[Problem]) -> None:
        found = [answers.diagnostic(each, text) for each in problems]
        self._client.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found, text.version))

    async def _completion(self, params: types.CompletionParams) -> object:
        def work(file: File) -> object:
            found = _asked(features.completions, file, params.position)
            return answers.completion_list(found, file.text, self._client.client_capabilities)

        return await self._answer("complete this", params.text_document.uri, work)

    async def _hover(self, params: types.HoverParams) -> types.Hover | None:
        def work(file: File) -> types.Hover | None:
            found = _asked(features.hover, file, params.position)
            return answers.hover(found, file.text, self._client.client_capabilities) if found else None

        return await self._answer("explain this", params.text_document.uri, work)

    async def _definition(self, params: types.DefinitionParams) -> list[types.Location] | None:
        def work(file: File) -> list[types.Location]:
            return self._locations(file, _asked(features.definitions, file, params.position))

        return await self._answer("find the definition", params.text_document.uri, work)

    async def _references(self, params: types.ReferenceParams) -> list[types.Location] | None:
        def work(file: File) -> list[types.Location]:
            found = _asked(features.references, file, params.position)
            left_out = [] if params.context.include_declaration else _asked(features.definitions, file, params.position)
            return self._locations(file, [each for each in found if each not in left_out])

        return await self._answer("find the references", params.text_document.uri, work)

    async def _code_actions(self, params: types.CodeActionParams) -> list[types.CodeAction] | None:
        work = partial(actions.actions, self.session, asked=params, client=self._client.client_capabilities)
        return await self._answer("find the fixes", params.text_document.uri, work)

    def _locations(self, file: File, found: list[Location]) -> list[types.Location]:
        root, text_of = file.checker.project.root, cache(self.session.text_of)
        placed = ((root / each.file, each.range) for each in found)
        return [types.Location(self.session.uri_of(path), text_of(path).range(ours)) for path, ours in placed]

    async def _answer(self, doing: str, uri: str, work: Callable[[File], T]) -> T | None:
        def caught_up(file: File) -> T:
            with file.checker.first_in_line():
                return work(file)

        try:
            file = self.session.file(uri)
            return await asyncio.wrap_future(self._threads.submit(caught_up, file)) if file else None
        except UrsidError:
            # A mistake in the project, which its diagnostics tell of.
            return None
        except Exception as error:
            raise JsonRpcInternalError(faults.report(doing, error)) from None

    def _meanwhile(self, doing: str, work: Callable[..., object], *arguments: object) -> None:
        self._threads.submit(faults.survive, doing, work, *arguments)


def _asked(feature: Callable[[OpenProject, str, int, int], T], file: File, position: types.Position) -> T:
    return feature(file.checker.project, file.name, *file.text.place(position))
