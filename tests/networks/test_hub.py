import hashlib
import json
import os
import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler

import pytest
import transformers

from noc_lightning.core import ModelError
from noc_lightning.networks.hub import from_hub
from tests.helpers import ROOT, Loopback, write

COMMIT = "a" * 40

# The config comes first, as in the library, and so is in the cache when the rest is asked for.
PROGRAM = """
from noc_lightning.networks.hub import from_hub

from_hub("AutoConfig", "someone/blip")
print(len(from_hub("AutoTokenizer", "someone/blip")), bool(from_hub("AutoProcessor", "someone/llava").chat_template))
"""


class Hub(BaseHTTPRequestHandler):
    """Has each folder in `server.folder` as the model someone/FOLDER."""

    def do_GET(self):
        self.server.requests.append(path := self.path.partition("?")[0])
        model = path.partition("someone/")[2].partition("/")[0]
        files = {file.name: file.read_bytes() for file in (self.server.folder / model).iterdir() if file.is_file()}
        last = path.rpartition("/")[2]
        if "/resolve/" in path:
            content = files.get(last)
        elif "/tree/" in path:
            listed = [
                {"type": "file", "path": name, "size": len(own), "oid": digest(own)} for name, own in files.items()
            ]
            content = json.dumps(listed).encode() if last in ("main", COMMIT) else None
        else:
            content = json.dumps({"id": f"someone/{model}", "sha": COMMIT}).encode()
        self.send_response(404 if content is None else 200)
        if content is None:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", digest(content or b""))
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content or b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def digest(content):
    return hashlib.sha1(content).hexdigest()


def test_a_model_that_is_partly_cached_is_completed_once(captioners, tmp_path):
    cached, lacking = tmp_path / "models--someone--llava", shutil.ignore_patterns("chat_template.*")
    shutil.copytree(captioners / "llava", cached / "snapshots" / COMMIT, ignore=lacking)
    write(cached / "refs/main", COMMIT)
    tokens = len(transformers.AutoTokenizer.from_pretrained(captioners / "blip"))

    with Loopback(Hub) as hub:
        hub.folder = captioners
        environment = os.environ | {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        for _ in range(2):
            hub.requests.clear()
            printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, cwd=ROOT, text=True)
            assert printed.split() == [str(tokens), "True"]
    assert [path for path in hub.requests if "someone" in path] == []


@pytest.mark.parametrize("kind", ["bert", "roberta", "deberta-v2", "t5", "clip"])
def test_a_folder_without_a_vocabulary_is_refused(tmp_path, kind):
    transformers.AutoConfig.for_model(kind).save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="lack its tokenizer's vocabulary"):
        from_hub("AutoTokenizer", str(tmp_path))


def test_so_is_a_processor_without_one(tiny, tmp_path):
    folder = shutil.copytree(tiny / "clip", tmp_path / "clip", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(ModelError, match="lack its tokenizer's vocabulary"):
        from_hub("AutoProcessor", str(folder))
