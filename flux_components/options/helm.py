"""The arguments of the components that release a Helm chart, and their checks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Required

import pulumi

from flux_components.errors import OptionError
from flux_components.options import addresses, scalars
from flux_components.options.arguments import LifecycleArgs
from flux_components.options.credentials import BasicAuth, Tls
from flux_components.options.existing import Existing
from flux_components.options.inputs import Value, checked, is_late, value_type
from flux_components.options.scalars import LONGEST_RELEASE_NAME, Duration, each, instance_of, record
from flux_components.options.settings import Given
from flux_components.options.sources import BucketSource, GitSource, OciSource, SourceRef, fetch_timeout

chart_name = scalars.matching(r"[A-Za-z0-9][\w.+-]*", "the chart's name alone, as the repository's index has it")


@value_type
class HelmSource(Value):
    """A Helm repository that serves an `index.yaml` over HTTP. For a chart in a registry, use `OciSource`.

    Args:
        url: The folder that holds the index, such as `https://helm.cilium.io`.
        auth: The credential. An `Existing` Secret holds `username` and `password`.
        tls: A private CA or client certificate.
        timeout: The longest that one fetch may take. One minute by default.
    """

    url: pulumi.Input[str]
    _: KW_ONLY
    auth: BasicAuth | Existing | None = None
    tls: Tls | Existing | None = None
    timeout: Duration | None = None

    def __post_init__(self) -> None:
        self._required("url", addresses.helm_url)
        self._plain("auth", instance_of(BasicAuth, Existing))
        self._plain("tls", instance_of(Tls, Existing))
        self._plain("timeout", fetch_timeout)


@value_type
class ValuesFrom(Value):
    """A ConfigMap or Secret beside the HelmRelease that holds chart values. It may come from Git.

    Args:
        kind: `"ConfigMap"` or `"Secret"`.
        name: Its name.
        values_key: The key to read. `values.yaml` by default.
        target_path: Where the key's text goes among the values, such as `auth.password`. Without it, the key is YAML.
        optional: Go on without it if it does not exist.
    """

    kind: Literal["ConfigMap", "Secret"]
    name: pulumi.Input[str]
    _: KW_ONLY
    values_key: pulumi.Input[str] | None = None
    target_path: pulumi.Input[str] | None = None
    optional: bool = False

    def __post_init__(self) -> None:
        self._set("kind", scalars.one_of_kinds("ConfigMap", "Secret")(self._argument("kind"), self.kind))
        self._required("name", scalars.object_name)
        self._optional("values_key", scalars.matching(r"[-._a-zA-Z0-9]{1,253}", 'letters, digits, "-", "_" and "."'))
        self._optional(
            "target_path", scalars.matching(r"([\w\-.\\/]|\[[0-9]{1,5}\]){1,250}", 'a path such as "users[0].password"')
        )
        self._plain("optional", scalars.flag, False)


ChartSource = OciSource | HelmSource | GitSource | BucketSource | SourceRef


class HelmReleaseArgs(LifecycleArgs, total=False):
    """The arguments of `FluxHelmRelease`: those of `LifecycleArgs`, and these.

    Attributes:
        source: Where the chart is: an `OciSource` of the chart itself, a `HelmSource`, a `GitSource`, a `BucketSource`
            or a `SourceRef`.
        chart: Its name in a Helm repository, or its folder in Git or a bucket.
        version: Its version in a Helm repository, or a range. Other sources choose theirs by their ref.
        values: The chart's values, with Outputs at any depth. Secret ones are kept in a Secret.
        values_from: ConfigMaps and Secrets with further values, each a `ValuesFrom`. A later one wins, and `values`
            wins over all.
        release_name: Helm's name for the release. By default `object_name`.
        target_namespace: The release's namespace. By default that of the HelmRelease.
        storage_namespace: Where Helm keeps the release's history. By default `target_namespace`, where `helm` looks.
        create_namespace: Have Helm make `target_namespace` if it is missing. Nothing deletes it again.
        service_account: Release with the rights of this ServiceAccount of the HelmRelease's namespace.
        reconcile_strategy: For Git or a bucket: upgrade at each new `"Revision"`, by default, or only at a new
            `"ChartVersion"`.
        interval: How often Flux looks for a new chart and new values. Ten minutes by default.
        timeout: The longest that Helm waits for the chart's objects and hooks. By default `ready_timeout`.
        suspend: Release nothing. `up` does not wait for it, or for those that are `after` it.
        prune_on_destroy: Uninstall the release when the component is deleted.
        allow_prune: Let an edit uninstall the release, as a new release name, namespace or chart name does.
    """

    source: Required[ChartSource]
    chart: pulumi.Input[str] | None
    version: pulumi.Input[str] | None
    values: pulumi.Input[Mapping[str, Any]] | None
    values_from: Sequence[ValuesFrom | Mapping[str, Any]]
    release_name: pulumi.Input[str] | None
    target_namespace: pulumi.Input[str] | None
    storage_namespace: pulumi.Input[str] | None
    create_namespace: bool
    service_account: pulumi.Input[str] | None
    reconcile_strategy: Literal["Revision", "ChartVersion"] | None
    interval: Duration
    timeout: Duration | None
    suspend: bool
    prune_on_destroy: bool
    allow_prune: bool


@dataclass(frozen=True, kw_only=True)
class HelmReleaseSettings:
    source: ChartSource
    chart: pulumi.Input[str] | None
    version: pulumi.Input[str] | None
    values: Any
    values_from: tuple[ValuesFrom, ...]
    release_name: pulumi.Input[str] | None
    target_namespace: pulumi.Input[str] | None
    storage_namespace: pulumi.Input[str] | None
    create_namespace: bool
    service_account: pulumi.Input[str] | None
    reconcile_strategy: str | None
    interval: str
    timeout: str | None
    suspend: bool
    prune_on_destroy: bool
    allow_prune: bool


def helm_release_settings(arguments: Mapping[str, Any]) -> HelmReleaseSettings:
    given = Given(arguments)
    kinds = instance_of(OciSource, HelmSource, GitSource, BucketSource, SourceRef)
    source = given.plain("source", kinds) or kinds("source", None)
    if is_helm_repository(source):
        case = "a HelmSource" if isinstance(source, HelmSource) else "a HelmRepository"
        check_given(arguments, case, needed=("chart", "version"), idle=("reconcile_strategy",))
    elif is_chart_itself(source):
        check_given(arguments, "a source that is the chart itself", idle=("chart", "version", "reconcile_strategy"))
        if isinstance(source, OciSource) and (source.ignore or source.layer_operation == "extract"):
            raise OptionError("source", "Helm needs the chart as it was pushed. Drop ignore and layer_operation.")
    else:
        check_given(arguments, "a chart in Git or a bucket", needed=("chart",), idle=("version",))
    settings = HelmReleaseSettings(
        source=source,
        chart=given.input("chart", chart_name if is_helm_repository(source) else scalars.source_path),
        version=given.input("version", scalars.text),
        values=chart_values(arguments.get("values")),
        values_from=given.plain("values_from", each(record(ValuesFrom)), ()),
        release_name=given.input("release_name", release_name),
        target_namespace=given.input("target_namespace", scalars.namespace_name),
        storage_namespace=given.input("storage_namespace", scalars.namespace_name),
        create_namespace=given.plain("create_namespace", scalars.flag, False),
        service_account=given.input("service_account", scalars.object_name),
        reconcile_strategy=given.plain("reconcile_strategy", scalars.one_of_kinds("Revision", "ChartVersion")),
        interval=given.plain("interval", scalars.duration, "10m0s"),
        timeout=given.plain("timeout", scalars.duration),
        suspend=given.plain("suspend", scalars.flag, False),
        prune_on_destroy=given.plain("prune_on_destroy", scalars.flag, False),
        allow_prune=given.plain("allow_prune", scalars.flag, False),
    )
    if settings.create_namespace and settings.target_namespace is None:
        raise OptionError("create_namespace", "has no effect without target_namespace. Pass that too, or drop it.")
    return settings


def is_helm_repository(source: ChartSource) -> bool:
    return isinstance(source, HelmSource) or (isinstance(source, SourceRef) and source.kind == "HelmRepository")


def is_chart_itself(source: ChartSource) -> bool:
    """Otherwise the source holds charts, and Flux needs to be told which."""
    kind = source.kind if isinstance(source, SourceRef) else None
    return isinstance(source, OciSource) or kind in ("OCIRepository", "ExternalArtifact")


def release_name(argument: str, value: Any) -> str:
    name = scalars.object_name(argument, value)
    if len(name) > LONGEST_RELEASE_NAME:
        raise OptionError(argument, f'"{name}" is too long for Helm. Pass one of up to {LONGEST_RELEASE_NAME} letters.')
    return name


def chart_values(value: Any) -> Any:
    """Plain dicts and lists, with an Output for each late part. Errors show where a value is, and never the value."""
    return checked("values", {} if value is None else value, lambda name, known: _data(name, _table(name, known)))


def _table(argument: str, value: Any) -> Any:
    if not isinstance(value, Mapping):
        raise OptionError(argument, f"expected a dict, got {scalars.described(value)}. Parse YAML text first.")
    return value


def _data(argument: str, value: Any) -> Any:
    def cleaned(where: str, item: Any) -> Any:
        if is_late(item):
            return checked(where, item, _data)
        if isinstance(item, Mapping):
            # Helm makes text of a key that is a number, such as a port.
            named = scalars.mapping(where, {str(key) if type(key) is int else key: item[key] for key in item})
            return {key: cleaned(f'{where}["{key}"]', inner) for key, inner in named.items()}
        if isinstance(item, list | tuple):
            return [cleaned(f"{where}[{index}]", inner) for index, inner in enumerate(item)]
        if isinstance(item, str):
            return str.__str__(scalars.verbatim(where, item))
        if item is None or isinstance(item, bool):
            return item
        if isinstance(item, int):
            return int(item)
        if isinstance(item, float) and math.isfinite(item):
            return float(item)
        raise OptionError(where, f"got {scalars.described(item)}. Use dicts, lists, text and finite numbers.")

    return cleaned(argument, scalars.bounded(argument, value))


def check_given(
    arguments: Mapping[str, Any], case: str, *, needed: tuple[str, ...] = (), idle: tuple[str, ...] = ()
) -> None:
    for name in (name for name in needed if arguments.get(name) is None):
        raise OptionError(name, f"is required for {case}. Pass it.")
    for name in (name for name in idle if arguments.get(name) is not None):
        raise OptionError(name, f"has no effect on {case}. Drop it.")
