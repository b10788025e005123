"""What every caller of another program relies on."""

import time

import pytest

from flux_components.clients import processes


def shell(script, **options):
    return processes.run(["/bin/sh", "-c", script], **{"seconds": 30, "output_limit": 2**23, **options})


def test_more_than_a_pipe_holds_goes_in_and_out_and_only_the_last_complaints_are_kept():
    content = bytes(range(256)) * 2**14
    outcome = shell("head -c 5000000 /dev/zero >&2; echo last >&2; cat; exit 3", stdin=content)
    assert (outcome.status, outcome.stdout) == (3, content)
    assert outcome.stderr.endswith("last\n") and len(outcome.stderr) < 2**21


def test_variables_are_set_and_unset(monkeypatch):
    monkeypatch.setenv("UNWANTED", "set")
    assert shell('echo "${UNWANTED-unset} $WANTED"', variables={"UNWANTED": None, "WANTED": "a"}).stdout == b"unset a\n"


@pytest.mark.parametrize(
    ("script", "limit", "problem"),
    [
        ("sleep 30", {"seconds": 0.2}, "did not finish within 0.2 s"),
        ("sleep 30", {"silence": 0.2}, "was silent for 0.2 s"),
        ("yes", {"output_limit": 10}, "printed more than 10 bytes"),
    ],
)
def test_a_program_that_passes_a_limit_is_stopped(script, limit, problem):
    with pytest.raises(processes.ProcessError, match=problem):
        shell(script, detached=True, **limit)


def test_a_child_that_holds_the_pipes_does_not_hold_up_the_caller():
    started = time.monotonic()
    assert shell("sleep 30 & echo done", detached=True).stdout == b"done\n"
    assert time.monotonic() - started < 4
