"""The arguments of HelmPrerequisite, and their checks."""

import dataclasses
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Required, TypedDict

import pulumi

from flux_components.errors import OptionError
from flux_components.options import scalars
from flux_components.options.credentials import Proxy, Tls, WorkloadIdentity
from flux_components.options.existing import Existing
from flux_components.options.helm import HelmSource, chart_name, chart_values, check_given, release_name
from flux_components.options.inputs import checked
from flux_components.options.scalars import Duration
from flux_components.options.settings import Given
from flux_components.options.sources import OciSource

_EXACT_VERSION = scalars.matching(
    r"v?[0-9]+\.[0-9]+\.[0-9]+(?:[-+][\w.+-]+)?",
    'a version in full, such as "1.18.2", so that no run upgrades by surprise',
)
_USED_OF_A_SOURCE = ("url", "tag", "digest", "auth", "insecure", "tls", "proxy")


class HelmPrerequisiteArgs(TypedDict, total=False):
    """The arguments of `HelmPrerequisite`.

    Attributes:
        source: Where the chart is: a `HelmSource`, or an `OciSource` of the chart itself with a tag or a digest. It is
            fetched from where Pulumi runs, so its credentials are neither `Existing` nor a `WorkloadIdentity`.
        chart: Its name in a `HelmSource`. With no source, the path of its folder or archive.
        version: Its exact version in a `HelmSource`.
        values: The chart's values, with Outputs at any depth.
        release_name: Helm's name for the release. By default the component's first name.
        target_namespace: The namespace of the release and of its history.
        create_namespace: Have Helm make `target_namespace` if it is missing. Nothing deletes it again.
        adopt: Take over a release of that name that is already there. It is then uninstalled on destroy.
        retain: Leave the release on destroy, also while Flux has not taken it over.
        protect: Stop destroy.
        wait_for_ready: Have Helm wait until the chart's objects are ready. True by default.
        ready_timeout: The longest that Helm waits for them, and for each hook. Five minutes by default.
    """

    source: HelmSource | OciSource | None
    chart: pulumi.Input[str] | os.PathLike[str] | None
    version: pulumi.Input[str] | None
    values: pulumi.Input[Mapping[str, Any]] | None
    release_name: pulumi.Input[str] | None
    target_namespace: Required[pulumi.Input[str]]
    create_namespace: bool
    adopt: bool
    retain: bool
    protect: bool
    wait_for_ready: bool
    ready_timeout: Duration


@dataclass(frozen=True, kw_only=True)
class PrerequisiteSettings:
    chart: dict[str, Any]
    """The fields of a `Chart`."""
    path: str | None
    auth: object
    tls: Tls | None
    proxy: Proxy | None
    values: Any
    release_name: pulumi.Input[str] | None
    target_namespace: pulumi.Input[str]
    create_namespace: bool


def prerequisite_settings(arguments: Mapping[str, Any]) -> PrerequisiteSettings:
    given, path = Given(arguments), None
    check_given(arguments, "a prerequisite", needed=("target_namespace",))
    for name in ("retain", "protect"):
        given.plain(name, scalars.flag)
    source = given.plain("source", scalars.instance_of(HelmSource, OciSource))
    if isinstance(source, HelmSource):
        check_given(arguments, "a HelmSource", needed=("chart", "version"))
        chart = {"name": given.input("chart", chart_name), "version": given.input("version", _EXACT_VERSION)}
    elif isinstance(source, OciSource):
        check_given(arguments, "a source that is the chart itself", idle=("chart", "version"))
        tag = None if source.tag is None else checked("source", source.tag, _fixed_tag)
        chart = {"version": source.digest if tag is None else tag, "insecure": source.insecure or None}
    else:
        check_given(arguments, "a prerequisite with no source", needed=("chart",), idle=("version",))
        path = given.plain("chart", _local_chart)
        chart = {"name": path.name, "version": _digest_of(path)}
    if source:
        _refuse_what_only_flux_can_use(source)
    return PrerequisiteSettings(
        chart=chart | {"url": source and source.url},
        path=path and str(path),
        auth=source and source.auth,
        tls=source and source.tls,
        proxy=getattr(source, "proxy", None),
        values=chart_values(arguments.get("values")),
        release_name=given.input("release_name", release_name),
        target_namespace=given.input("target_namespace", scalars.namespace_name),
        create_namespace=given.plain("create_namespace", scalars.flag, False),
    )


def _refuse_what_only_flux_can_use(source: HelmSource | OciSource) -> None:
    for field in dataclasses.fields(source):
        value, argument = getattr(source, field.name), f"source.{field.name}"
        if isinstance(value, Existing | WorkloadIdentity):
            raise OptionError(argument, "is for Flux in the cluster, and Pulumi fetches this chart. Pass the values.")
        if field.name not in _USED_OF_A_SOURCE and value is not field.default:
            raise OptionError(argument, "has no effect on a chart that Pulumi fetches. Drop it.")


def _fixed_tag(argument: str, tag: str) -> str:
    if tag == "latest":
        raise OptionError(argument, "needs the chart's version as tag=, or a digest=.")
    return tag


def _local_chart(argument: str, value: Any) -> Path:
    typed = scalars.text(argument, os.fspath(value) if isinstance(value, os.PathLike) else value)
    if "://" in typed:
        raise OptionError(argument, "is a URL. Pass that as source=HelmSource(...) or source=OciSource(...).")
    path = scalars.local_path(argument, typed).resolve()
    if not (path.is_file() or (path / "Chart.yaml").is_file()):
        raise OptionError(argument, f"{path} is no chart's folder or archive. For a chart's name, pass source too.")
    return path


def _digest_of(chart: Path) -> str:
    """So that an edit of the chart upgrades the release."""
    digest = hashlib.sha256()
    # Helm follows links to folders.
    files = (Path(folder, name) for folder, _, names in os.walk(chart, followlinks=True) for name in names)
    try:
        for file in sorted(files) if chart.is_dir() else [chart]:
            if file.is_file() and ".git" not in (name := file.relative_to(chart)).parts:
                with file.open("rb") as content:
                    digest.update(os.fsencode(name.as_posix()) + hashlib.file_digest(content, "sha256").digest())
    except OSError as error:
        raise OptionError("chart", f"{error.filename} cannot be read ({error.strerror}). Check its rights.") from None
    return f"sha256:{digest.hexdigest()}"
