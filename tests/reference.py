"""`./dev docs`: writes sdk-docs/reference.md from the public API's signatures and docstrings."""

import dataclasses
import inspect
import operator
import re
import typing
from collections import Counter
from pathlib import Path

import flux_components
from flux_components import testing

PAGE = Path(__file__).resolve().parents[1] / "sdk-docs/reference.md"
SECTIONS = {
    "Components": [
        "FluxInstall",
        "Installer",
        "FluxSync",
        "FluxBootstrapGit",
        "Sync",
        "CommitOptions",
        "FluxBootstrapOci",
        "OciArtifact",
        "FluxOperator",
        "FluxInstance",
        "FluxReceiver",
        "ReceiverArgs",
        "FluxHelmRelease",
        "HelmPrerequisite",
        "DeployKey",
        "SigningKey",
        "AgeKey",
        "render",
    ],
    "Shared arguments": [
        "InstallArgs",
        "SyncArgs",
        "DeliveryArgs",
        "LifecycleArgs",
        "OperatorArgs",
        "InstanceArgs",
        "HelmReleaseArgs",
        "HelmPrerequisiteArgs",
    ],
    "Controllers": ["Controllers", "ControllerOptions"],
    "Sources": ["GitSource", "OciSource", "BucketSource", "HelmSource"],
    "Testing": [f"testing.{name}" for name in sorted(testing.__all__, key=lambda name: name != "run")],
    "Errors": [name for name in flux_components.__all__ if name.endswith("Error")],
}
INTRODUCTION = """# Reference

`./dev docs` writes this page from the docstrings. Many classes have these arguments and attributes, which mean the same
wherever an entry does not say otherwise:
"""


def public(name):
    return operator.attrgetter(name)(flux_components)


def signature(item):
    if typing.is_typeddict(item) or (inspect.isclass(item) and "__init__" not in vars(item)):
        return None
    if inspect.isclass(item) and issubclass(item, Exception):
        return None
    if item.__module__ == testing.Result.__module__:
        # Users read these, and never make one.
        return None
    parameters = []
    for parameter in inspect.signature(item).parameters.values():
        if parameter.annotation is typing.Never:
            continue
        is_factory = dataclasses.is_dataclass(item) and repr(parameter.default) == "<factory>"
        parameters.append(
            parameter.replace(annotation=parameter.empty, default={} if is_factory else parameter.default)
        )
    return f"{item.__name__}{inspect.Signature(parameters)}"


def described(name):
    """The docstring's prose, and its tables as lists of rows."""
    prose, *tables = re.split(r"\n\n(Args|Attributes):\n", inspect.cleandoc(public(name).__doc__))
    return prose, {
        heading: [tuple(row.strip().split(": ", 1)) for row in re.sub(r"\n {8}", " ", body).splitlines()]
        for heading, body in zip(tables[::2], tables[1::2], strict=True)
    }


def table(head, rows):
    return [f"| {head} | Meaning |", "|---|---|", *(f"| `{field}` | {meaning} |" for field, meaning in rows), ""]


def common_rows(names):
    """The meaning that most entries give a name, where that would otherwise be printed three times or more."""
    counts = Counter(row for name in names for rows in described(name)[1].values() for row in rows)
    common = {}
    for (field, meaning), count in counts.most_common():
        if count >= 3:
            common.setdefault(field, meaning)
    return sorted(common.items())


def entry(name, common):
    lines = [f"### {name}", ""]
    if called := signature(public(name)):
        lines += [f"`{called}`", ""]
    prose, tables = described(name)
    lines += [prose, ""]
    for heading, rows in tables.items():
        if own := [row for row in rows if row not in common]:
            lines += table("Argument" if heading == "Args" or typing.is_typeddict(public(name)) else "Attribute", own)
        # The signature already shows the arguments.
        if heading != "Args" and (shared := [f"`{row[0]}`" for row in rows if row in common]):
            lines += [f"It also has {', '.join(shared)}.", ""]
    return "\n".join(lines)


def page():
    placed = {name for names in SECTIONS.values() for name in names}
    rest = [name for name in flux_components.__all__ if name not in placed]
    *first, mocks, errors = SECTIONS.items()
    common = common_rows([*sorted(placed), *rest])
    parts = [INTRODUCTION, "\n".join(table("Name", common))]
    for title, names in (*first, ("Credentials and other values", rest), errors, mocks):
        parts += [f"## {title}\n", *(entry(name, common) for name in names)]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
