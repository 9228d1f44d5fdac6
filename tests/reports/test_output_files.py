import json

import pytest
from scenarios import worked_example

COMMANDS = {
    "simulate": "simulate run.toml",
    "plan": "plan run.toml",
    "sweep": "sweep run.toml --vary checkpoint.every=50,100 --out out.csv --overwrite",
    "collective": "collective v4-8 all-reduce 1MiB",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(worked_example(tmp_path).parent)
    (tmp_path / "link.html").symlink_to("run.toml")
    (tmp_path / "other.csv").write_bytes((tmp_path / "faults.csv").read_bytes())
    return tmp_path


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_json_is_unchanged_by_a_report(cli, folder, command):
    result = cli(*command.split(), "--json", "--report", "a.html")
    assert json.loads(result.stdout) == cli.json(*command.split())
    assert "Wrote a.html." in result.stderr
    assert (folder / "a.html").read_text(encoding="utf-8").lstrip().startswith("<!DOCTYPE html>")


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        *((command, "--report no/a.html", "does not exist") for command in COMMANDS),
        *((command, "--report run.toml", "is read by") for command in ("simulate", "plan", "sweep")),
        ("simulate", "--report .", "is a folder"),
        ("simulate", "--report link.html", "is read by"),
        ("simulate", "--report --json", "needs a file's name"),
        ("simulate", f"--report {'a' * 300}.html", "cannot be written"),
        ("simulate", "--timeline faults.csv", "is read by"),
        ("simulate", "--report a.html --timeline ./a.html", "also the file of --report"),
        ("sweep", "--report out.csv", "also the file of --out"),
        ("sweep", "--out faults.csv", "is read by"),
        ("sweep", "--vary failures.history.log=other.csv --report other.csv", "is read by"),
        ("collective", "--measured faults.csv --report faults.csv", "is read by"),
    ],
)
def test_a_bad_path_is_refused_before_anything_is_written(cli, folder, command, flags, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert message in cli.error(*COMMANDS[command].split(), *flags.split())
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
