"""A go-between for the BigQuery emulator that can lose, refuse or hold up what passes."""

import json
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def error(status, reason, message):
    return status, {"error": {"code": status, "message": message, "errors": [{"reason": reason, "message": message}]}}


class BigQueryProxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.endpoint = endpoint, f"http://127.0.0.1:{self.server_port}"
        # The path and SQL of each request, and the configuration of each job that is more than a dry run.
        self.requests, self.jobs = [], []
        # Gets the path, the SQL of a new job, and a function that passes the request on. Returns the status and
        # the body, or None to hang up.
        self.meddle = lambda path, sql, forward: forward()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def vet(self, job):
        """May change a request to start a job, or answer it."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def _relay(self):
        body, passed = self.rfile.read(int(self.headers.get("Content-Length", 0))), {}

        def forward():
            request = urllib.request.Request(
                self.server.target + self.path, body or None, dict(self.headers), method=self.command
            )
            try:
                reply = urllib.request.urlopen(request)
            except urllib.error.HTTPError as refusal:
                reply = refusal
            with reply:
                passed.update({name: value for name, value in reply.headers.items() if name.lower() == "location"})
                return reply.status, json.loads(reply.read() or "{}")

        path, refusal, job = self.path.partition("?")[0], None, {}
        if body.startswith(b"{") and "configuration" in (sent := json.loads(body)):
            job, refusal = sent["configuration"], self.server.vet(sent)
            self.headers.replace_header("Content-Length", str(len(body := json.dumps(sent).encode())))
            self.server.jobs += [] if job.get("dryRun") else [job]
        self.server.requests.append((path, sql := job.get("query", {}).get("query", "")))
        if answer := refusal or self.server.meddle(path, sql, forward):
            data = json.dumps(answer[1]).encode() if answer[0] != 204 else b""
            self.send_response(answer[0])
            for name, value in {**passed, "Content-Type": "application/json", "Content-Length": len(data)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _relay

    def log_message(self, *_):
        pass
