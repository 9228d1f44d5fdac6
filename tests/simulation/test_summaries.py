"""What `simulate` says in words."""

from scenarios import worked_example


def said(cli, *arguments):
    return " ".join(cli.text("simulate", *arguments).split())


def test_the_table_the_differences_and_the_largest_loss(cli, tmp_path):
    text = said(cli, worked_example(tmp_path))
    assert "reroute 88.0% 3.16 h" in text
    assert "reroute − reconfigure +12.32 pt -30.8 min" in text
    assert "What costs it most is steps thrown away: 12.1 min, 6.4% of the time" in text


def test_policies_tie_only_if_they_cannot_be_told_apart(cli):
    assert "cannot tell" not in said(cli, "demo")
    assert "cannot tell it from reroute" in said(
        cli, "v4-pod", "--set", "system.slice=v6e-256", "--replicas", 20
    )


def test_defaults_and_what_never_fails_are_stated(cli):
    text = said(
        cli, "v4-pod", "--set", "system.slice=v5p-256", "--set", "failures.ocs.rate=0", "--replicas", 2
    )
    assert "borrowed from v4" in text
    assert "Never failing in this scenario: switches, the job's software." in text


def test_unfinished_runs_are_shown_and_never_averaged_in(cli):
    arguments = ("v4-pod", "--policy", "naive", "--set", "job.max_time=220 d", "--replicas", 100)
    naive = cli.json("simulate", *arguments)["policies"]["naive"]
    assert 0.2 < naive["finished"] < 0.8
    assert (naive["wall_s"]["mean"], naive["cost_usd"]["p90"]) == (None, None)
    assert naive["wall_s"]["p10"] < 220 * 86_400
    assert f"{naive['finished']:.1%} of runs finish" in said(cli, *arguments)


def test_brackets_in_a_name_stay_text(cli):
    assert said(cli, "demo", "--set", "name=[red]x[/bold]").startswith("[red]x[/bold] ")
