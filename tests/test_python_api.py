"""The public names give what the commands print."""

import json

import pytest

from google_mini import InputError, JobConfig, SliceNetwork, TrainingSimulator


def test_a_network_answers_as_the_commands_do(cli, tmp_path):
    network = SliceNetwork(
        "v4-4x4x8", twisted=True, fail_link=["0,0,3,z"], overrides={"link_efficiency": 0.5}
    )
    shape, faults = (
        ("v4-4x4x8", "--twisted", "--set", "system.link_efficiency=0.5"),
        ("--fail-link", "0,0,3,z"),
    )
    assert network.topology().to_dict() == cli.json("topology", *shape)
    assert network.routes().to_dict() == cli.json("routes", *shape, *faults)
    (row,) = cli.json("collective", shape[0], "all-gather", "1MB", *shape[1:], *faults, "--axes", "z")["rows"]
    assert network.collective("all-gather", 1e6, axes="z").to_dict() == row

    (tmp_path / "times.csv").write_text("bytes,time_us\n1000,40\n1000000,70\n1000000000,30000\n")
    fitted = cli.json(
        "collective", shape[0], "all-reduce", *shape[1:], *faults, "--measured", tmp_path / "times.csv"
    )
    assert network.calibrate("all-reduce", tmp_path / "times.csv").to_dict() == fitted


def test_a_simulation_answers_as_the_command_does(cli):
    result = TrainingSimulator(JobConfig.load("v4-pod")).run(replicas=20, seed=3)
    assert json.loads(json.dumps(result.to_dict())) == cli.json(
        "simulate", "v4-pod", "--replicas", 20, "--seed", 3
    )


def test_bad_input_is_one_kind_of_error():
    with pytest.raises(InputError, match=r"job\.step_time: 4 has no unit"):
        JobConfig(system={"slice": "v4-128"}, job={"steps": 1, "step_time": 4})
    with pytest.raises(InputError, match="0 to 47"):
        SliceNetwork("v4-128", fail_ocs=[48])
