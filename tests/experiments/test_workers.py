import subprocess
import sys

# As on Windows, os.getppid never changes.
WORKER = """
import os, sys, time
from rangeguard.experiments.workers import _end_with
os.getppid = lambda: int(sys.argv[1])
_end_with(os.getppid())
time.sleep(1)
print("alive", flush=True)
time.sleep(120)
"""


def test_a_worker_ends_with_its_parent_where_the_parents_id_outlives_it():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], **pipes) as parent,
        subprocess.Popen([sys.executable, "-c", WORKER, str(parent.pid)], **pipes) as worker,
    ):
        try:
            assert worker.stdout.readline().strip() == b"alive"
            parent.kill()
            assert worker.wait(timeout=20) == 1
        finally:
            parent.kill()
            worker.kill()
