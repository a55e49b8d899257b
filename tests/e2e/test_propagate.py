"""--propagate chooses whether a batch job gets the soft resource limits of its submitter."""

import resource

import pytest

SUBMITTERS_LIMIT = 123


def lower_the_limit_on_open_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (SUBMITTERS_LIMIT, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


@pytest.mark.parametrize("command", [["submit"], ["slurm", "sbatch"]])
@pytest.mark.parametrize(
    ("directive", "options", "is_inherited"),
    [
        ("", [], True),
        ("", ["--propagate=NONE"], False),
        ("#SBATCH --propagate=none", [], False),
        ("#SBATCH --propagate=NONE", ["--propagate"], True),
        ("#SBATCH --propagate=NONE", ["--propagate=ALL"], True),
    ],
)
def test_a_job_inherits_limits_unless_it_asks_for_none(berth, command, directive, options, is_inherited):
    berth.write("job", f"#!/bin/sh\n{directive}\nulimit -n\n")
    berth(*command, "-o", "out", *options, "job", preexec_fn=lower_the_limit_on_open_files)
    assert (int(berth.read("out")) == SUBMITTERS_LIMIT) == is_inherited


def test_what_would_not_be_honoured_is_refused(berth):
    assert "'STACK' is not ALL or NONE" in berth("submit", "--propagate=STACK", "--", "true", code=2).stderr
    assert "unknown option '--propagate'" in berth("run", "--propagate=NONE", "--", "true", code=125).stderr
    assert "--propagate is not supported" in berth("slurm", "srun", "--propagate=NONE", "true", code=1).stderr
