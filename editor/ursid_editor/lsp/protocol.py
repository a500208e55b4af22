"""The connection to the client."""

import logging
import os
import signal
import sys
import threading
import time
from importlib.metadata import version
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol

_LOOK_SECONDS = 1


class _Protocol(LanguageServerProtocol):
    def structure_message(self, data: dict[str, Any]) -> Any:
        """pygls leaves a request that it cannot read without an answer."""
        try:
            return super().structure_message(data)
        except JsonRpcException as error:
            if "method" in data and "id" in data:
                self._send_response(data["id"], error=error.to_response_error())
            raise


class Connection(LanguageServer):
    def __init__(self) -> None:
        super().__init__("ursid", version("ursid"), types.TextDocumentSyncKind.Full, protocol_cls=_Protocol)
        # It would log whole messages, and the config file's text with them.
        logging.getLogger("pygls").setLevel(logging.CRITICAL + 1)

    def report_server_error(self, error: Exception, source: object) -> None:
        logging.getLogger("ursid.lsp").warning("A message could not be handled (%s).", type(error).__name__)

    def warn(self, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, message))

    def serve_on_stdio(self) -> None:
        """It takes both streams for itself, so that no library or child process can get among the messages."""
        if os.isatty(0):
            print("This is for an editor to start, and waits for its messages. Press Ctrl-C to stop.", file=sys.stderr)
        # pygls would go on waiting for a line.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        messages_in, messages_out = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self.start_io(messages_in, messages_out)


def end_with(process: int | None) -> None:
    """For a client that dies while a child of its own holds our input open. A container may not see it at all."""

    def wait(process: int) -> None:
        while _exists(process):
            time.sleep(_LOOK_SECONDS)
        os._exit(1)

    if process and process > 0 and _exists(process):
        threading.Thread(target=wait, args=[process], name="client", daemon=True).start()


def _exists(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
