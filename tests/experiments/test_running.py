"""Resuming, failing, and running in other processes."""

import socket
import subprocess
import sys
from dataclasses import astuple, replace

import pytest

from rangeguard import RangeguardError
from rangeguard.experiments import Plan, Split, benchmark, workers
from rangeguard.io import write_native

TOY = "toy_detectors.Centroid"
PLAN = Plan(
    methods=[TOY, "lof"], with_match=False, settings={"a": ["a"]}, repeats=4, calibrate=False
)
SIGKILL_STATUS = -9


def figures(results):
    """As text, in which NaN equals NaN."""
    runs = results.experiments["timing"].runs
    return [repr(astuple(replace(run, fit_seconds=0))) for run in runs]


@pytest.fixture
def local(data, toys, tmp_path_factory):
    """An undisturbed run, whose stored cells the tests of this file share."""
    return benchmark("timing", data, tmp_path_factory.getbasetemp() / "local", PLAN, jobs=1)


@pytest.fixture
def fits(local, tmp_path, monkeypatch):
    """A file that grows by a byte with each fit of the toy detector."""
    monkeypatch.setenv("TOY_FITS", str(tmp_path / "fits"))
    return tmp_path / "fits"


def test_a_killed_run_resumes_with_nothing_lost_or_redone(data, local, fits, tmp_path, monkeypatch):
    write_native(data.train, tmp_path / "train.npz")
    write_native(data.test, tmp_path / "test.npz")
    script = (
        "from rangeguard import read; from rangeguard.experiments import *;"
        f"benchmark('timing', Split(read('train.npz'), read('test.npz')), '.', {PLAN}, jobs=1)"
    )
    with monkeypatch.context() as patch:
        patch.setenv("TOY_FATAL_FIT", "3")
        killed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False)
    assert killed.returncode == SIGKILL_STATUS
    resumed = benchmark("timing", data, tmp_path, PLAN, jobs=1)
    assert (resumed.reused, resumed.fitted) == (4, 4)
    assert fits.stat().st_size == 3 + 2
    assert figures(resumed) == figures(local)


def test_a_killed_run_leaves_no_workers(data, toys, tmp_path):
    """Each worker holds the pipe open, so it ends only when they all have."""
    write_native(data.train, tmp_path / "data.npz")
    plan = replace(PLAN, methods=[f"{TOY}(fault='hang')"])
    script = (
        "from rangeguard import read; from rangeguard.experiments import *;"
        f"benchmark('timing', Split.of(read('data.npz')), '.', {plan}, jobs=2)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE
    ) as run:
        assert run.stdout.readline().startswith(b"hanging")
        run.kill()
        run.communicate(timeout=30)
    assert run.returncode == SIGKILL_STATUS


def test_a_cell_runs_again_only_if_damaged_outdated_or_asked_for(data, toys, tmp_path):
    plan = replace(PLAN, repeats=1)

    def fitted(protocol="timing", data=data, **choices):
        return benchmark(protocol, data, tmp_path, plan, jobs=1, **choices).fitted

    assert [fitted(), fitted(), fitted("rejection"), fitted(redo=["Centroid"])] == [2, 0, 0, 1]
    cell = min((tmp_path / "cells").iterdir())
    cell.write_bytes(cell.read_bytes()[:-50])
    assert fitted() == 1
    # The plain fits come again, for the noise that they were not asked to score before.
    assert [fitted("conditions"), fitted("conditions"), fitted()] == [4, 0, 0]
    assert fitted(data=Split(data.test, data.train)) == 2


def test_a_failed_cell_is_reported_and_tried_again(data, toys, tmp_path):
    methods = [f"raises={TOY}(fault='raise')", f"nan={TOY}(fault='nan')", TOY, "lof"]
    plan, lines = replace(PLAN, methods=methods, repeats=1), []
    results = benchmark("timing", data, tmp_path, plan, jobs=1, log=lines.append)
    assert results.failures == [
        "raises (knowing a; seed 0): ZeroDivisionError: no good",
        "nan (knowing a; seed 0): Centroid must give one score per profile, and no NaN",
    ]
    assert f"failed: {results.failures[0]}" in lines
    rows = results.experiments["timing"].tables[0].rows
    assert str(rows["raises"][1]) == "failed"
    assert rows["Centroid"][1].mean > 90
    again = benchmark("timing", data, tmp_path, plan, jobs=1)
    assert (again.reused, len(again.failures)) == (2, 2)


def test_local_workers_give_the_same_results_and_outlive_a_crash(data, local, tmp_path):
    plan = replace(PLAN, methods=[TOY, "lof", f"dies={TOY}(fault='die')"], repeats=1)
    results = benchmark("timing", data, tmp_path, plan, jobs=2)
    assert results.failures == [f"dies (knowing a; seed 0): {workers.DIED}"]
    assert figures(results)[:2] == figures(local)[:2]


def test_a_cluster_that_loses_a_worker_gives_the_local_results(
    data, local, fits, tmp_path, monkeypatch
):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setenv("TOY_FATAL_FIT", "2")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **loopback) as cluster:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        command += ["--nthreads=1", "--no-dashboard", f"--local-directory={tmp_path}"]
        command += [f"--{name.replace('_', '-')}={value}" for name, value in loopback.items()]
        processes = [subprocess.Popen(command) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=60)
            results = benchmark("timing", data, tmp_path, PLAN, scheduler=address)
            statuses = {process.poll() for process in processes}
        finally:
            for process in processes:
                process.kill()
                process.wait()
    assert statuses == {SIGKILL_STATUS, None}
    assert (results.fitted, results.failures) == (8, [])
    assert figures(results) == figures(local)


def test_a_missing_scheduler_is_a_clear_error(data, toys, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(RangeguardError, match="no Dask scheduler answers"):
            benchmark("timing", data, tmp_path, PLAN, scheduler=address)
