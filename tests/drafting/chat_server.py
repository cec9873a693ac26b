"""A mock of an OpenAI-compatible server, on loopback."""

import base64
import io
import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from PIL import Image

from tests.helpers import Loopback


class Request(NamedTuple):
    headers: dict
    body: dict

    @property
    def picture(self):
        url = self.body["messages"][0]["content"][0]["image_url"]["url"]
        return Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/jpeg;base64,"))))

    @property
    def text(self):
        return self.body["messages"][0]["content"][1]["text"]


def says(content, finish_reason="stop", **more):
    return 200, {"choices": [{"message": {"content": content, **more}, "finish_reason": finish_reason}]}


class ChatServer(Loopback):
    """`answer` gives a status and a body for a request."""

    request_queue_size = 64

    def __init__(self, answer=lambda request: says("A dog on a couch.")):
        super().__init__(_Handler)
        self.answer, self.headers, self.url = answer, {"Retry-After-Ms": "1"}, f"{self.url}/v1"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(
            request := Request({key.lower(): value for key, value in self.headers.items()}, body)
        )
        status, answer = self.server.answer(request)
        content = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {**self.server.headers, "Content-Length": len(content)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
