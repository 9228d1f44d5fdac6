from google_mini.validation import suite
from google_mini.validation.row import Row


def test_enough_rows_in_every_area_and_no_unexplained_miss(cli):
    rows = cli.json("validate")["rows"]
    assert len(rows) >= 30
    assert sum(not row["calibrated"] for row in rows) >= 15
    assert len({row["area"] for row in rows}) == 5
    assert len({row["name"] for row in rows}) == len(rows)
    for row in rows:
        is_near = abs(row["predicted"] / row["published"] - 1) <= row["tolerance"] + 1e-12
        assert is_near != bool(row["miss"]), row
        assert row["source"]


def test_a_new_miss_fails_the_command_and_a_known_one_does_not(cli, monkeypatch):
    for miss, code, verdict in (("", 1, "FAILS"), ("we leave out the wind", 0, "known miss")):
        row = Row("A step", 1.0, 1.2, "s", 0.1, "a paper", miss=miss)
        monkeypatch.setattr(suite, "_AREAS", {"steps": lambda row=row: [row]})
        result = cli("validate")
        assert result.exit_code == code
        assert verdict in result.stdout
