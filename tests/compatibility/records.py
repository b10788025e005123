"""The committed records. Each maps a subject to facts about it, and the code may add facts but lose none."""

from pathlib import Path

import yaml

FOLDER = Path(__file__).with_name("records")
NAMES = ("api", "program", "fleet", "managed_by_git", "around_flux")
ADVICE = "Users rely on these. Put them back, or see sdk-docs/development.md before you run ./dev record."


def read(name):
    return yaml.safe_load((FOLDER / f"{name}.yaml").read_text())


def write(name, record):
    ordered = {subject: sorted(facts) for subject, facts in record.items() if facts}
    text = yaml.safe_dump(ordered, default_flow_style=None, width=110)
    (FOLDER / f"{name}.yaml").write_text(f"# Written by ./dev record {name}.\n{text}")


def lost(recorded, present):
    return [
        f"{subject}: {fact}"
        for subject, facts in recorded.items()
        for fact in facts
        if fact not in present.get(subject, ())
    ]


def step_providers():
    """The module path and class of each recorded step, by the step's name."""
    return {
        subject.split()[1]: facts
        for name in ("program", "managed_by_git", "around_flux")
        for subject, facts in read(name).items()
        if subject.startswith("step ") and subject.endswith(" provider")
    }
