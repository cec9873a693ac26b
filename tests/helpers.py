import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import torch
from pytorch_lightning import Trainer

from noc_lightning.cli.main import main
from noc_lightning.cli.training import TrainingCLI

ROOT = Path(__file__).parent.parent
EXPERIMENTS = ROOT / "experiments"
QUIET = ["--trainer.enable_progress_bar=false", "--trainer.enable_model_summary=false"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *phrases):
        """Exit status 2, and one error that has all the phrases."""
        assert self.status == 2, self.err
        assert "Traceback" not in self.err
        assert self.err.count("error: ") == 1, self.err
        message = self.err[self.err.index("error: ") :]
        assert all(str(phrase) in message for phrase in phrases), message
        return True


class ParsingOnly(TrainingCLI):
    def instantiate_classes(self):
        pass


def arguments_for(command, config, root, run, *flags):
    return [command, f"--config={config}", f"--data.root={root}", f"--trainer.default_root_dir={run}", *map(str, flags)]


def succeed(*arguments):
    assert main([*arguments_for(*arguments), *QUIET]) == 0


def trainer(folder, **settings):
    quiet = {
        "logger": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "enable_checkpointing": False,
    }
    short = {"max_epochs": 1, "num_sanity_val_steps": 0, "accelerator": "cpu", "devices": 1}
    return Trainer(default_root_dir=folder, **(quiet | short | settings))


def weights(path):
    return torch.load(path, weights_only=True)["state_dict"]


def read(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


SAVED_AS = {
    "utf-8": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-no-mark": lambda text: text.encode("utf-16-le"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
}


class Loopback(ThreadingHTTPServer):
    """Serves from a thread, until it is left as a context."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Server(Loopback):
    """Serves a folder on loopback, with ranges. `cut_after` makes it hang up in the middle of each answer."""

    def __init__(self, folder):
        super().__init__(_Handler)
        self.folder, self.cut_after, self.honours_ranges = folder, None, True


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, asked = self.server.folder / self.path.lstrip("/"), self.headers["Range"]
        self.server.requests.append((self.command, self.path, asked))
        if not path.is_file():
            self.send_error(404)
            return
        start = int(asked[6:-1]) if asked and self.server.honours_ranges else 0
        content = path.read_bytes()[start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[: self.server.cut_after])

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
