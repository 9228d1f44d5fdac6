import csv
import subprocess
import sys
import time

import pytest
from scenarios import simulator, worked_example, write_log

from google_mini import sweep

GRID = ("--vary", "system.spares=0,1", "--vary", "checkpoint.every=100,50,1000 s")


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def command(tmp_path):
    return ("sweep", worked_example(tmp_path), *GRID, "--out", tmp_path / "out.csv")


def test_a_row_for_each_point_and_policy_in_a_fixed_order(command, cli):
    cli.text(*command)
    rows = read(command[-1])
    assert [(row["system.spares"], row["checkpoint.every"], row["policy"]) for row in rows] == [
        (spares, every, policy)
        for spares in "01"
        for every in ("100", "50", "1000 s")
        for policy in ("naive", "reconfigure", "reroute")
    ]
    assert [float(row["wall_s"]) for row in rows[9:12]] == [17_805, 13_215, 11_365]


def test_python_gives_the_same_as_simulate():
    frame = sweep(simulator("v4-pod").config, {"system.spares": range(2, 4)}, replicas=30).to_frame()
    alone = simulator("v4-pod", system__spares=3).run(30).summary("reroute", "cost_usd")
    assert (frame.cost_usd.iloc[-1], frame.cost_usd_ci95_low.iloc[-1]) == (alone.mean, alone.mean_ci95[0])


def test_a_file_cut_anywhere_resumes_to_the_same_bytes(command, cli):
    cli.text(*command)
    whole = command[-1].read_bytes()
    header = whole.index(b"\n") + 1
    for length in [0, *range(header, len(whole), 397), whole.index(b"\n", header) + 1, len(whole)]:
        command[-1].write_bytes(whole[:length])
        resumed = cli.json(*command)["resumed_points"]
        assert command[-1].read_bytes() == whole
        assert resumed == max(whole[:length].count(b"\n") - 1, 0) // 3


def test_a_killed_sweep_resumes(tmp_path, cli):
    arguments = [
        "sweep",
        "v4-pod",
        "--vary",
        "seed=" + ",".join(map(str, range(30))),
        "--replicas",
        "400",
        "--out",
    ]
    cli.text(*arguments, tmp_path / "unbroken.csv")
    out = tmp_path / "killed.csv"
    with subprocess.Popen([sys.executable, "-m", "google_mini", *arguments, out]) as process:
        while not out.exists() and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert 0 < cli.json(*arguments, out)["resumed_points"] < 30
    assert out.read_bytes() == (tmp_path / "unbroken.csv").read_bytes()


@pytest.mark.parametrize("change", ["seed", "replicas", "key", "log", "edit", "foreign"])
def test_another_sweeps_file_is_left_alone(change, command, cli, tmp_path):
    cli.text(*command)
    flags = {"seed": ["--seed", 1], "replicas": ["--replicas", 2], "key": ["--set", "recovery.detect=1s"]}
    if change == "log":
        write_log(tmp_path / "faults.csv", [(1500, 5100, "host", 3)])
    elif change in ("edit", "foreign"):
        edited = command[-1].read_text().replace("17805", "17000")
        command[-1].write_text(edited if change == "edit" else "my notes")
    before = command[-1].read_bytes()
    assert "--overwrite" in cli.error(*command, *flags.get(change, []))
    assert command[-1].read_bytes() == before
    assert cli.json(*command, *flags.get(change, []), "--overwrite")["resumed_points"] == 0


def test_invalid_points_are_reported_and_lose_nothing(tmp_path, cli):
    out = tmp_path / "out.csv"
    command = ("sweep", worked_example(tmp_path), "--policy", "naive", "--out", out, "--vary")
    result = cli(*command, "system.spares=99,1,-1")
    assert result.exit_code == 0
    assert "system.spares = 99 is invalid" in result.stderr
    assert [(bool(row["error"]), row["wall_s"]) for row in read(out)] == [
        (True, ""),
        (False, "17805.0"),
        (True, ""),
    ]
    before = out.read_bytes()
    assert cli.json(*command, "system.spares=99,1,-1")["resumed_points"] == 1
    assert "did you mean 'spares'" in cli.error(*command, "system.spaers=1,2", "--overwrite")
    assert out.read_bytes() == before


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "+x", "-x"])
def test_users_text_is_no_formula(name, tmp_path):
    config = simulator(worked_example(tmp_path), name=name).config
    sweep(config, {"system.slice": ["v4-256", name]}, out=tmp_path / "out.csv")
    last = read(tmp_path / "out.csv")[-1]
    assert last["scenario"] == last["system.slice"] == "'" + name
