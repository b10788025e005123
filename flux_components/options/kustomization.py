"""The values that a sync takes for the parts of its Kustomization. A dict with the same keys stands for each."""

import datetime
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any, Literal

import pulumi

from flux_components import bounded_yaml
from flux_components.errors import OptionError
from flux_components.options import scalars, selectors
from flux_components.options.existing import Existing
from flux_components.options.inputs import Value, checked, is_late, plain, value_type
from flux_components.options.patches import patches

_HOLDER_KINDS = scalars.one_of_kinds("ConfigMap", "Secret")
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@value_type
class Image(Value):
    """Changes a container image wherever the manifests name it.

    Args:
        name: The image as the manifests have it, without its tag.
        new_name: Another repository.
        new_tag: Another tag.
        digest: A digest, as `sha256:...`.
    """

    name: pulumi.Input[str]
    _: KW_ONLY
    new_name: pulumi.Input[str] | None = None
    new_tag: pulumi.Input[str] | None = None
    digest: pulumi.Input[str] | None = None

    def __post_init__(self) -> None:
        self._required("name", scalars.word)
        self._optional("new_name", scalars.word)
        self._optional("new_tag", scalars.matching(r"([^\s:@/$]|\$\{[^}]+\})+", "the tag alone"))
        self._optional("digest", scalars.matching(r"sha256:[0-9a-f]{64}|\S*\$\{\S+", '"sha256:" and 64 digits'))
        if self.new_name is None and self.new_tag is None and self.digest is None:
            raise OptionError("Image", "changes nothing. Pass new_name, new_tag or digest.")


@value_type
class VariablesFrom(Value):
    """A ConfigMap or Secret in the sync's namespace whose keys are variables. It may come from Git.

    Args:
        kind: `"ConfigMap"` or `"Secret"`.
        name: Its name, or the resource of this program that makes it.
        optional: Go on without it if it does not exist.
    """

    kind: Literal["ConfigMap", "Secret"]
    name: pulumi.Input[str] | pulumi.CustomResource
    _: KW_ONLY
    optional: bool = False

    def __post_init__(self) -> None:
        self._set("kind", _HOLDER_KINDS(self._argument("kind"), self.kind))
        if not isinstance(self.name, pulumi.Resource):
            self._required("name", scalars.object_name)
        self._plain("optional", scalars.flag, False)


@value_type
class KubeconfigFrom(Value):
    """A Secret or ConfigMap in the sync's namespace that leads to another cluster. It may be made later.

    Args:
        kind: `"Secret"` for a kubeconfig, or `"ConfigMap"` for Flux's settings of a cloud identity.
        name: Its name.
        key: The Secret's key, if it is neither `value` nor `value.yaml`.
    """

    kind: Literal["ConfigMap", "Secret"]
    name: pulumi.Input[str]
    _: KW_ONLY
    key: pulumi.Input[str] | None = None

    def __post_init__(self) -> None:
        self._set("kind", _HOLDER_KINDS(self._argument("kind"), self.kind))
        self._required("name", scalars.object_name)
        self._optional("key", scalars.word)
        if self.key is not None and self.kind != "Secret":
            raise OptionError(self._argument("key"), "has no effect on a ConfigMap. Remove it.")


@value_type
class HealthCheckExpression(Value):
    """Tells Flux, in CEL, when objects of a custom kind are healthy.

    Args:
        api_version: Their group and version.
        kind: Their kind. From Flux 2.9, leave it out for every kind of the group.
        current: True once an object is healthy.
        in_progress: True while it is on its way.
        failed: True if it has failed.
    """

    _: KW_ONLY
    api_version: pulumi.Input[str]
    kind: pulumi.Input[str] | None = None
    current: pulumi.Input[str]
    in_progress: pulumi.Input[str] | None = None
    failed: pulumi.Input[str] | None = None

    def __post_init__(self) -> None:
        self._required("api_version", scalars.word)
        self._optional("kind", scalars.word)
        self._required("current", scalars.text)
        self._optional("in_progress", scalars.text)
        self._optional("failed", scalars.text)


@value_type
class IgnoreDrift(Value):
    """Fields that Flux sets when it creates an object, and then leaves to others.

    Args:
        paths: JSON pointers, such as `/spec/replicas`.
        target: Which objects, as in a patch. All by default.
    """

    paths: Sequence[str]
    _: KW_ONLY
    target: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        pointer = scalars.matching(r"(/([^~/]|~[01])*)+", 'a JSON pointer, such as "/spec/replicas"')
        self._plain("paths", scalars.each(pointer), ())
        self._plain("target", selectors.target, {})
        if not self.paths:
            raise OptionError(self._argument("paths"), 'is empty. Name a field, such as "/spec/replicas".')


@value_type
class Dependency(Value):
    """An entry of `after` that says more than a name.

    Args:
        name: The Kustomization's name.
        namespace: Its namespace, if it is not the sync's.
        ready_expr: A CEL expression over `dep` and `self` that replaces the check of its readiness.
    """

    name: str
    _: KW_ONLY
    namespace: pulumi.Input[str] | None = None
    ready_expr: pulumi.Input[str] | None = None

    def __post_init__(self) -> None:
        self._set("name", scalars.object_name(self._argument("name"), plain(self._argument("name"), self.name)))
        self._optional("namespace", scalars.namespace_name)
        self._optional("ready_expr", scalars.text)


def dependency(argument: str, value: Any) -> Dependency:
    if isinstance(value, Dependency | Mapping):
        return scalars.record(Dependency)(argument, value)
    return Dependency(scalars.object_name(argument, plain(argument, value)))


def sync_patches(argument: str, value: Any) -> tuple[dict[str, Any], ...]:
    parsed = patches(argument, value)
    for index, patch in enumerate(parsed):
        _refuse_what_is_no_data(where := f"{argument}[{index}]", body := patch["patch"])
        metadata = body.get("metadata") if isinstance(body, dict) else None
        is_named = isinstance(metadata, Mapping) and metadata.get("name") and body.get("kind")
        if isinstance(body, dict) and not is_named:
            raise OptionError(where, 'a strategic-merge patch needs "kind" and "metadata.name", also with a target.')
    return parsed


def _refuse_what_is_no_data(argument: str, value: Any) -> None:
    if isinstance(value, Mapping | list | tuple):
        for inner in (*value, *value.values()) if isinstance(value, Mapping) else value:
            _refuse_what_is_no_data(argument, inner)
    elif isinstance(value, str):
        scalars.verbatim(argument, value)
    elif not isinstance(value, int | float | datetime.date | None) and not is_late(value):
        raise OptionError(argument, f"holds {scalars.described(value)}. Use dicts, lists, text and numbers.")


def component(argument: str, value: Any) -> pulumi.Input[str]:
    def parse(argument: str, value: Any) -> str:
        typed = scalars.text(argument, value)
        if re.match(r"/|[a-z]+::?/|git@|git::|github\.com/", typed, re.IGNORECASE) or not typed.isprintable():
            raise OptionError(argument, f'"{typed}" is not a folder of the source. Give it from path, as "../tls".')
        return posixpath.normpath(typed.replace("\\", "/"))

    return checked(argument, value, parse)


name_affix = scalars.matching(r"([-a-z0-9.]|\$\{\w+\}){1,200}", 'lower-case letters, digits, "-" and "."')


def remote_kubeconfig(argument: str, value: Any) -> pulumi.Input[str] | Existing | KubeconfigFrom:
    if isinstance(value, KubeconfigFrom | Mapping):
        return scalars.record(KubeconfigFrom)(argument, value)
    return value if isinstance(value, Existing) else checked(argument, value, _kubeconfig)


def _kubeconfig(argument: str, value: Any) -> str:
    """No error quotes it."""
    text = scalars.verbatim(argument, value).removeprefix(scalars.BYTE_ORDER_MARK)
    try:
        [document] = bounded_yaml.load(text)
        clusters = {one["name"]: dict(one["cluster"]) for one in document["clusters"]}
        users = {one["name"]: dict(one["user"] or {}) for one in document.get("users") or ()}
        contexts = {one["name"]: one["context"] for one in document["contexts"]}
        context = contexts[document["current-context"]]
        used = clusters[context["cluster"]] | users.get(context.get("user"), {})
    except (bounded_yaml.YamlError, ValueError, KeyError, TypeError, AttributeError):
        raise OptionError(
            argument, "is not a kubeconfig whose current-context names a cluster. Pass the file's text, not its path."
        ) from None
    for name in (name for name in _FILE_FIELDS if used.get(name)):
        raise OptionError(
            argument, f"names a file in {name}, which Flux does not have. Use `kubectl config view --minify --flatten`."
        )
    if used.get("exec") or used.get("auth-provider"):
        raise OptionError(
            argument,
            "logs in by running a program, which Flux does not do. Use a token or a client certificate, or a cloud "
            'identity with KubeconfigFrom("ConfigMap", ...).',
        )
    return text
