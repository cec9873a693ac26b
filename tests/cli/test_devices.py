"""`lightning caption --devices`, with two CPU processes."""

import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.drafting.chat_server import ChatServer, says
from tests.helpers import ROOT
from tests.outputs.library import add_photo, rows_in


@pytest.fixture
def start(tmp_path, tiny, monkeypatch, record):
    monkeypatch.chdir(tmp_path)
    for number in range(1, 8):
        add_photo(f"photos/{number}.png", 30 * number)
    with ChatServer(lambda request: says(f"Shade {round(request.picture.getpixel((1, 1))[0] / 30)}.")) as chat:
        call = ["caption", "photos", f"--server={chat.url}", "--model=big", f"--finder={tiny}/clip", "--batch-size=2"]

        def process(*flags, **variables):
            settings = os.environ | {"NOC_CACHE": str(record.parent), "PYTHONPATH": str(ROOT)} | variables
            command = [sys.executable, "-m", "noc_lightning", *call, *flags]
            return subprocess.Popen(command, env=settings, stderr=subprocess.PIPE, text=True, start_new_session=True)

        process.call, process.chat = call, chat
        yield process


def test_two_processes_write_what_one_does_and_a_killed_run_carries_on(start, lightning):
    usual, is_stuck, is_over = start.chat.answer, threading.Event(), threading.Event()

    def answer(request):
        if usual(request) == says("Shade 7."):
            is_stuck.set()
            is_over.wait(120)
        return usual(request)

    start.chat.answer, run = answer, start("--devices=2", "--output=two.jsonl")
    assert is_stuck.wait(120)
    while not (Path("two.jsonl").exists() and Path("two.jsonl").read_text().count("\n") >= 2):
        with pytest.raises(subprocess.TimeoutExpired):
            run.wait(0.1)
    os.killpg(run.pid, signal.SIGKILL)
    is_over.set()
    run.communicate()
    assert lightning(*start.call, "--output=two.jsonl").status == 0 and len(start.chat.requests) == 8
    assert lightning(*start.call, "--output=one.jsonl", "--overwrite").status == 0
    assert [row["caption"] for row in rows_in("two.jsonl")] == [f"Shade {number}." for number in range(1, 8)]
    assert rows_in("two.jsonl") == rows_in("one.jsonl")


def test_under_srun_each_node_takes_its_share(start):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "GLOO_SOCKET_IFNAME": "lo"}
    job = {"SLURM_NTASKS": "2", "SLURM_NNODES": "2", "SLURM_STEP_ID": "0", "SLURM_LOCALID": "0", **meeting}
    job["SLURM_NTASKS_PER_NODE"] = "1"
    tasks = [start("--devices=1", "--output=out.csv", SLURM_PROCID=rank, SLURM_NODEID=rank, **job) for rank in "01"]
    messages = [task.communicate(timeout=180)[1] for task in tasks]
    assert [task.returncode for task in tasks] == [0, 0], messages
    assert len(rows_in("out.csv")) == len(start.chat.requests) == 7 and "worth a look" not in messages[1]
