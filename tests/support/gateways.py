"""A go-between for the S3 emulator, which refuses what another service, or a narrow policy, would."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class S3Gateway(ThreadingHTTPServer):
    def __init__(self, s3):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.endpoint = s3.port, f"http://127.0.0.1:{self.server_port}"
        self.may_list, self.refusal, self.uploads = True, None, []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def _relay(self):
        gateway, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command in ("PUT", "POST"):
            gateway.uploads.append(str(self.headers).lower())
        emulator = http.client.HTTPConnection("127.0.0.1", gateway.target)
        emulator.request(self.command, self.path, body, dict(self.headers))
        reply = emulator.getresponse()
        status, headers, data = reply.status, reply.getheaders(), reply.read()
        emulator.close()
        if gateway.refusal or (not gateway.may_list and (status == 404 or "list-type" in self.path)):
            data = f"<Error><Code>{gateway.refusal or 'AccessDenied'}</Code><Message>No</Message></Error>".encode()
            status, headers = 403, [("Content-Length", str(len(data)))]
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = _relay

    def log_message(self, *_):
        pass
