"""A TCP go-between on loopback that can fall silent with its sockets left open."""

import re
import socket
import threading
from contextlib import suppress
from copy import copy

from support.projects import config_text


class Relay:
    def __init__(self, target_port):
        self._target, self._listener = target_port, socket.create_server(("127.0.0.1", 0))
        self.port, self._sockets, self._muted = self._listener.getsockname()[1], [], set()
        self._is_silent, self._trigger = False, None
        self.fell_silent, self.sent = threading.Event(), []
        self.rewrite_reply = lambda data: data
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def silence(self):
        """Nothing more passes on any connection, old or new."""
        self._is_silent = True
        self._muted.update(self._sockets)
        self.fell_silent.set()

    def silence_at(self, words, *, after=b"", delivered=False, everyone=False):
        """Once, when a client sends the words, on a connection that has sent `after`."""
        self._trigger = words, after, delivered, everyone

    def recover(self):
        """New connections work again."""
        self._is_silent = False

    def _accept(self):
        with suppress(OSError):
            while True:
                self._sockets.append(client := self._listener.accept()[0])
                if self._is_silent:
                    continue
                self._sockets.append(server := socket.create_connection(("127.0.0.1", self._target)))
                for each in (client, server):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._requests, args=[client, server], daemon=True).start()
                threading.Thread(target=self._replies, args=[client, server], daemon=True).start()

    def _requests(self, client, server):
        is_armed = False
        with suppress(OSError):
            while (data := client.recv(65536)) and client not in self._muted:
                self.sent.append(data)
                if self._trigger:
                    words, after, delivered, everyone = self._trigger
                    if (is_armed := is_armed or after in data) and words in data:
                        self._trigger = None
                        self._muted.add(client)
                        (self.silence if everyone else self.fell_silent.set)()
                        if delivered:
                            server.sendall(data)
                        return
                server.sendall(data)
            if client not in self._muted:
                server.shutdown(socket.SHUT_WR)

    def _replies(self, client, server):
        with suppress(OSError):
            while (data := server.recv(65536)) and client not in self._muted:
                client.sendall(self.rewrite_reply(data))
            if client not in self._muted:
                client.shutdown(socket.SHUT_WR)


def reroute(project, port, environment=None, **fields):
    """Has the project reach its Postgres through that port, and returns the URL that leads there."""
    warehouse = copy(project.warehouse)
    warehouse.connection = {**warehouse.connection, "port": port, **fields}
    project.write(".bruin.yml", config_text(warehouse, **(environment or {})))
    return re.sub(r":\d+/", f":{port}/", warehouse.url)
