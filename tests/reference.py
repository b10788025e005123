"""`./dev docs`: writes sdk-docs/reference.md from the public API's signatures and docstrings."""

import dataclasses
import inspect
import operator
import re
import typing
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
TABLE_HEADS = {"Args": "Argument", "Attributes": "Attribute"}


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


def entry(name):
    item = operator.attrgetter(name)(flux_components)
    lines = [f"### {name}", ""]
    if called := signature(item):
        lines += [f"`{called}`", ""]
    prose, *tables = re.split(r"\n\n(Args|Attributes):\n", inspect.cleandoc(item.__doc__))
    lines += [prose, ""]
    for heading, body in zip(tables[::2], tables[1::2], strict=True):
        rows = [row.split(": ", 1) for row in re.sub(r"\n {8}", " ", body).splitlines()]
        lines += [f"| {TABLE_HEADS[heading]} | Meaning |", "|---|---|"]
        lines += [*(f"| `{field.strip()}` | {meaning} |" for field, meaning in rows), ""]
    return "\n".join(lines)


def page():
    placed = {name for names in SECTIONS.values() for name in names}
    rest = [name for name in flux_components.__all__ if name not in placed]
    *first, mocks, errors = SECTIONS.items()
    parts = ["# Reference\n\nWritten by `./dev docs` from the docstrings.\n"]
    for title, names in (*first, ("Credentials and other values", rest), errors, mocks):
        parts += [f"## {title}\n", *map(entry, names)]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
