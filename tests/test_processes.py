"""What can only be seen from another process."""

import os
import signal
import subprocess
import sys

import pytest
from scenarios import simulator


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True, **options)


def test_help_imports_nothing_heavy():
    imported = python("-X", "importtime", "-m", "google_mini", "--help").stderr
    modules = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "typer" in modules
    assert not modules & {"numba", "pandas", "scipy", "plotly"}


def test_the_demo_compiles_nothing(tmp_path):
    finished = python("-m", "google_mini.demo", env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)})
    assert "23.2%" in finished.stdout
    assert not list(tmp_path.rglob("*.nbc"))


def test_editing_a_helper_renews_the_cached_kernel(tmp_path):
    helper = "from google_mini.compiling import jitable\n@jitable\ndef helper(x):\n    return x + {}\n"
    (tmp_path / "entry.py").write_text(
        "from pathlib import Path\nfrom google_mini.compiling import compile_kernel, jitable\n"
        "from helpers import helper\n@jitable\ndef entry(x):\n    return helper(x)\n"
        "kernel = compile_kernel(entry, Path(__file__).parent)\n"
    )
    script = "from entry import kernel; print(kernel(1), sum(kernel.stats.cache_hits.values()))"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    printed = []
    for addend in (1, 1, 2):
        (tmp_path / "helpers.py").write_text(helper.format(addend))
        printed.append(python("-c", script, cwd=tmp_path, env=environment).stdout.split())
    assert printed == [["2", "0"], ["2", "1"], ["3", "0"]]


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_run_that_would_take_hours():
    simulator("v4-pod").run(1)
    arguments = ["simulate", "v4-pod", "--replicas", "1000000", "--set", "job.steps=1e9"]
    # On a terminal, the progress bar shows that the run is under way.
    environment = {**os.environ, "FORCE_COLOR": "1", "TERM": "xterm"}
    with subprocess.Popen(
        [sys.executable, "-m", "google_mini", *arguments],
        stderr=subprocess.PIPE,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            seen = b""
            while b"0%" not in seen and process.poll() is None:
                seen += process.stderr.read1()
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert b"Interrupted." in errors
    assert b"Traceback" not in errors
