"""The loop of a soak, on a clock that the test moves."""

import signal
import threading
import types

import pytest

from flux_components.cli.fleet import _noting_signals
from flux_components.fleet import interruption, soak
from flux_components.fleet.interruption import Interruption, StoppedError


@pytest.fixture
def clock(monkeypatch):
    clock = types.SimpleNamespace(now=100.0)
    clock.monotonic, clock.sleep = lambda: clock.now, lambda seconds: setattr(clock, "now", clock.now + seconds)
    for module in (soak, interruption):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.mark.parametrize(("breaks_at", "troubles"), [(130, {"a": "broken"}), (699, {"a": "broken"}), (720, {})])
def test_a_soak_looks_until_its_very_end_and_no_longer(clock, breaks_at, troubles):
    assert soak.watch(600, lambda: {"a": "broken"} if clock.now >= breaks_at else {}, Interruption()) == troubles
    assert min(breaks_at, 700) <= clock.now <= min(breaks_at + 16, 701)


def test_an_interruption_ends_it_at_once(clock):
    asked = Interruption()
    with pytest.raises(StoppedError):
        soak.watch(600, lambda: setattr(asked, "count", 1) or {}, asked)
    assert clock.now == 100


def test_a_signal_is_told_once_and_not_by_its_handler_which_may_have_cut_into_a_write():
    writers = []
    display = types.SimpleNamespace(note=lambda _: writers.append(threading.current_thread()))
    with _noting_signals(display) as asked:
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    assert (asked.count, len(writers)) == (2, 1) and threading.current_thread() not in writers
