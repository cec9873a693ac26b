"""Requests in flight together, against a mock on loopback that takes a second for each and serves eight at once."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pretrained import photo_files
from timing import Bench, Seconds, require

from noc_lightning import Captioner

PHOTOS = 64
_SLOTS = threading.Semaphore(8)


class _Slow(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        with _SLOTS:
            time.sleep(1)
        content = json.dumps({"choices": [{"message": {"content": "A dog on a couch."}, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content.encode())

    def log_message(self, *_: object) -> None:
        pass


def server(bench: Bench) -> Seconds:
    """The baseline is the same captioner, called for one photo after another. Both check their captions."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Slow) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        captioner = Captioner.from_server(f"http://127.0.0.1:{mock.server_port}/v1", "mock", device=bench.device)
        files = photo_files(bench.data, PHOTOS)
        require(captioner(files[0]).text == "A dog on a couch.", "their captions")
        seconds = bench.race(lambda: captioner(files), lambda: list(map(captioner, files)))
        mock.shutdown()
    return seconds
