"""Which controllers run, and how."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, field
from typing import Any, Literal

import pulumi

from flux_components.errors import OptionError
from flux_components.options import addresses, pod_fields, scalars
from flux_components.options.credentials import BasicAuth
from flux_components.options.existing import Existing
from flux_components.options.inputs import Value, checked, is_late, lift, plain, suggestion, value_type
from flux_components.options.patches import patches
from flux_components.options.profiles import APPLIERS, CLOUD_CLIENTS, SHARDED, Sharding, Storage, deployment_name
from flux_components.options.scalars import option_group

DEFAULT_COMPONENTS = ("source-controller", "kustomize-controller", "helm-controller", "notification-controller")
OPERATOR = "flux-operator"
DEFAULT_REGISTRY = "ghcr.io/fluxcd"
DEFAULT_DOMAIN = "cluster.local"
DEFAULT_PULL_SECRET = "flux-registry"
DEFAULT_HOST_PORT = 23400
_DNS_POLICIES = ("Default", "ClusterFirstWithHostNet")
_READERS_OF_ACCOUNT = {
    "tenant_service_account": ("multitenant", "multitenant_workload_identity"),
    "tenant_decryption_service_account": ("multitenant_workload_identity",),
    "tenant_kubeconfig_service_account": ("multitenant_workload_identity",),
}
# In a bootstrap, the host may hold a ${variable}.
_API_SERVER = re.compile(
    r"(?:https://)?(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<host>(?:[-.\w]|\$\{[^}]+\})+))(?::(?P<port>[0-9]{1,5}))?/?"
)
_IMAGE_PIN = re.compile(r"(?:(?:[^@]*:)?(?P<tag>[-.\w]+)@|[^@]*@)?(?P<digest>sha256:[0-9a-f]{64})")


@value_type
class ControllerOptions(Value):
    """How one controller runs. `Controllers` takes the same arguments, for all of them.

    Pieces of a pod's manifest may be dicts, with keys in camelCase or snake_case, or pulumi-kubernetes `Args`.
    Any single text value may be an Output.

    Args:
        tolerations: Tolerations.
        affinity: The pods' affinity.
        anti_affinity: Keep a controller's replicas on different nodes, as a wish or as a must.
        topology_spread: Topology spread constraints. Only `topologyKey` is needed.
        node_selector: Node labels, added to `kubernetes.io/os=linux`.
        priority_class: The pods' priority class.
        resources: `requests` and `limits`, laid over Flux's own.
        replicas: The number of pods. One leads and the others stand by.
        env: Environment variables. A value is text, or a `valueFrom` such as `{"secretKeyRef": {...}}`.
        extra_args: Flags added after Flux's own.
        labels: Labels of the Deployment and its pods.
        annotations: Annotations of the Deployment and its pods.
        service_account_annotations: Annotations of the ServiceAccount, such as a cloud role.
    """

    _: KW_ONLY
    tolerations: Sequence[Any] = ()
    affinity: Any = None
    anti_affinity: Literal["preferred", "required"] | None = None
    topology_spread: Sequence[Any] = ()
    node_selector: Mapping[str, pulumi.Input[str]] = field(default_factory=dict)
    priority_class: pulumi.Input[str] | None = None
    resources: Any = None
    replicas: int | None = None
    env: Mapping[str, Any] = field(default_factory=dict, repr=False)
    extra_args: Sequence[pulumi.Input[str]] = ()
    labels: Mapping[str, pulumi.Input[str]] = field(default_factory=dict)
    annotations: Mapping[str, pulumi.Input[str]] = field(default_factory=dict)
    service_account_annotations: Mapping[str, pulumi.Input[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._plain("tolerations", pod_fields.tolerations, ())
        self._plain("affinity", pod_fields.affinity, {})
        self._plain("anti_affinity", scalars.one_of("preferred", "required"))
        self._plain("topology_spread", pod_fields.topology_spread, ())
        self._plain("node_selector", pod_fields.labels, {})
        self._optional("priority_class", scalars.object_name)
        self._plain("resources", pod_fields.resources, {})
        self._plain("replicas", scalars.count)
        self._plain("env", pod_fields.environment, {})
        self._plain("extra_args", pod_fields.arguments, ())
        self._plain("labels", pod_fields.labels, {})
        self._plain("annotations", pod_fields.annotations, {})
        self._plain("service_account_annotations", pod_fields.annotations, {})
        if "app" in self.labels:
            raise OptionError(self._argument("labels"), 'Flux selects its pods by the label "app". Use another key.')


@value_type
class Controllers(ControllerOptions):
    """The options of `flux install`, and every argument of `ControllerOptions` for all controllers at once.

    Args:
        components: The controllers to run. By default source, kustomize, helm and notification.
        components_extra: More of them: `image-reflector-controller`, `image-automation-controller`, `source-watcher`.
        registry: Where the images are.
        image_digests: Pins images, by controller: `"v1.9.4@sha256:..."`. With the tag, a digest that is left from
            another release is refused. A bare digest, or an Output, is taken on trust.
        image_pull_secret: The Secret to pull them with. It is ours with `registry_credentials`, and else existing.
        registry_credentials: `BasicAuth`, or `"user:password"`, for that Secret.
        watch_all_namespaces: False limits the controllers to their own namespace.
        log_level: The controllers' log level.
        network_policy: Isolate the namespace's pods. In an `Existing` namespace, only Flux's controllers.
        cluster_domain: The cluster's DNS domain.
        toleration_keys: Taints to tolerate, whatever their value and effect.
        host_network: Run in the nodes' network, each controller on ports of its own, and need no network plugin.
        first_host_port: Where the ports of `host_network` start. Each controller has ten.
        dns_policy: `"Default"` uses the node's DNS, and the controllers find each other by IP address. That is the
            default with `host_network`. `"ClusterFirstWithHostNet"` uses the cluster's DNS.
        tolerate_not_ready: Run on nodes that still wait for their network or cloud controller. By default, as
            `host_network`.
        api_server: Where the controllers reach the API server, such as `"https://10.0.0.10:6443"`, if not through its
            Service.
        size: Concurrency, caches and resources for a cluster of that size. `resources` and `extra_args` win over it.
        cluster_type: Only `"openshift"` changes the objects: it leaves users and seccomp profiles to the cluster.
        multitenant: Lock tenants down: no references across namespaces, no remote bases, and a Kustomization or
            HelmRelease that names no ServiceAccount runs as `tenant_service_account`.
        tenant_service_account: The account, in each object's own namespace, that either lockdown falls back on. By
            default `default`.
        object_level_workload_identity: True lets an object name the ServiceAccount whose cloud identity it uses, and
            lets the controllers make tokens. False, until Flux 2.9, takes both away. By default, as `flux install`
            leaves it.
        multitenant_workload_identity: No object gets a controller's cloud identity, but that of a ServiceAccount in its
            own namespace. It implies the former, and needs Flux 2.7.
        tenant_decryption_service_account: The account that it falls back on for SOPS. By default `default`.
        tenant_kubeconfig_service_account: The same for reaching other clusters.
        sharding: `Sharding(...)`, for further copies of the controllers.
        storage: `Storage(...)`, for a persistent volume under source-controller.
        overrides: Options for single controllers, by name. Dicts are merged with the shared ones, lists are added to
            them, and single values win. A controller's reach its shards, and `<controller>-<shard>` names one of them.
        patches: Kustomize patches, applied last: `{"patch": ..., "target": {...}}`.
    """

    _: KW_ONLY
    components: Sequence[str] = DEFAULT_COMPONENTS
    components_extra: Sequence[str] = ()
    registry: pulumi.Input[str] = DEFAULT_REGISTRY
    image_digests: Mapping[str, pulumi.Input[str]] = field(default_factory=dict)
    image_pull_secret: str | Existing | None = None
    registry_credentials: BasicAuth | pulumi.Input[str] | None = field(default=None, repr=False)
    watch_all_namespaces: bool = True
    log_level: Literal["debug", "info", "error"] = "info"
    network_policy: bool = True
    cluster_domain: pulumi.Input[str] = DEFAULT_DOMAIN
    toleration_keys: Sequence[str] = ()
    host_network: bool = False
    first_host_port: int = DEFAULT_HOST_PORT
    dns_policy: Literal["Default", "ClusterFirstWithHostNet"] | None = None
    tolerate_not_ready: bool | None = None
    api_server: pulumi.Input[str] | None = None
    size: Literal["small", "medium", "large"] | None = None
    cluster_type: Literal["kubernetes", "openshift", "aws", "azure", "gcp"] = "kubernetes"
    multitenant: bool = False
    tenant_service_account: pulumi.Input[str] | None = None
    object_level_workload_identity: bool | None = None
    multitenant_workload_identity: bool = False
    tenant_decryption_service_account: pulumi.Input[str] | None = None
    tenant_kubeconfig_service_account: pulumi.Input[str] | None = None
    sharding: Sharding | None = None
    storage: Storage | None = None
    overrides: Mapping[str, ControllerOptions | Mapping[str, Any]] = field(default_factory=dict)
    patches: Sequence[Mapping[str, Any] | str] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._plain("components", _names)
        self._set("components", self.components or DEFAULT_COMPONENTS)
        self._plain("components_extra", _names, ())
        self._optional("registry", addresses.image_registry, DEFAULT_REGISTRY)
        self._plain("watch_all_namespaces", scalars.flag, True)
        self._plain("log_level", scalars.one_of("debug", "info", "error"), "info")
        self._plain("network_policy", scalars.flag, True)
        self._optional("cluster_domain", _domain, DEFAULT_DOMAIN)
        self._plain("toleration_keys", _taint_keys, ())
        self._plain("host_network", scalars.flag, False)
        self._plain("first_host_port", _unprivileged_port, DEFAULT_HOST_PORT)
        self._plain("dns_policy", _dns_policy)
        self._plain("tolerate_not_ready", scalars.flag)
        self._optional("api_server", _api_server)
        self._plain("size", scalars.one_of("small", "medium", "large"))
        self._plain("cluster_type", scalars.one_of("kubernetes", "openshift", "aws", "azure", "gcp"), "kubernetes")
        self._clean_tenancy()
        self._clean_sharding_and_storage()
        self._plain("image_digests", self._image_digests, {})
        self._plain("overrides", self._overrides, {})
        self._plain("patches", patches, ())
        self._clean_pull_secret()
        self._refuse_idle_network_options()
        self._refuse_idle_profiles()

    @property
    def selected(self) -> tuple[str, ...]:
        """The names of all controllers that run."""
        return tuple(dict.fromkeys((*self.components, *self.components_extra)))

    @property
    def tolerates_not_ready(self) -> bool:
        return self.host_network if self.tolerate_not_ready is None else self.tolerate_not_ready

    @property
    def effective_dns_policy(self) -> str | None:
        return self.dns_policy or ("Default" if self.host_network else None)

    @property
    def api_server_variables(self) -> dict[str, pulumi.Input[str]]:
        if self.api_server is None:
            return {}
        return {
            "KUBERNETES_SERVICE_HOST": lift(lambda text: text.rpartition(":")[0].strip("[]"), self.api_server),
            "KUBERNETES_SERVICE_PORT": lift(lambda text: text.rpartition(":")[2], self.api_server),
        }

    def shards_of(self, controller: str) -> Sequence[str]:
        return self.sharding.shards if self.sharding and controller in SHARDED else ()

    def layers(self, controller: str, shard: str | None = None) -> list[ControllerOptions]:
        """The options of one Deployment, from the shared ones to its own."""
        overrides = map(self.overrides.get, dict.fromkeys((controller, deployment_name(controller, shard))))
        return [self, *(options for options in overrides if isinstance(options, ControllerOptions))]

    def _clean_tenancy(self) -> None:
        self._plain("multitenant", scalars.flag, False)
        self._plain("multitenant_workload_identity", scalars.flag, False)
        self._plain("object_level_workload_identity", scalars.flag, self.multitenant_workload_identity or None)
        if self.multitenant_workload_identity and not self.object_level_workload_identity:
            raise OptionError(
                self._argument("object_level_workload_identity"),
                "is False, and multitenant_workload_identity stands on it. Drop one of them.",
            )
        for account, switches in _READERS_OF_ACCOUNT.items():
            self._optional(account, scalars.object_name)
            if getattr(self, account) is not None and not any(getattr(self, switch) for switch in switches):
                raise OptionError(
                    self._argument(account), f"locks nothing down by itself. Add {switches[0]}=True, or drop it."
                )

    def _clean_sharding_and_storage(self) -> None:
        self._plain("sharding", lambda argument, value: option_group(argument, value, Sharding))
        self._plain("storage", lambda argument, value: option_group(argument, value, Storage))
        if self.sharding and not any(map(self.shards_of, self.selected)):
            raise OptionError(self._argument("sharding"), "none of the components can be sharded. Drop it.")
        if self.sharding and self.sharding.persistent and not self.storage:
            raise OptionError(
                self._argument("sharding"), "persistent shards need a class and a size. Add storage=Storage(...)."
            )
        if self.storage and "source-controller" not in self.selected:
            raise OptionError(
                self._argument("storage"), "is for source-controller, which is not among the components. Drop it."
            )

    def _refuse_idle_network_options(self) -> None:
        if self.first_host_port != DEFAULT_HOST_PORT and not self.host_network:
            raise OptionError(self._argument("first_host_port"), "has no effect without host_network=True. Drop it.")
        if taken := sorted(self.env.keys() & self.api_server_variables.keys()):
            raise OptionError(
                self._argument("api_server"), f"has no effect while env sets {taken[0]}. Drop one of them."
            )
        if self.cluster_domain != DEFAULT_DOMAIN and self.effective_dns_policy == "Default":
            raise OptionError(
                self._argument("cluster_domain"),
                "has no effect with the node's DNS, where the controllers find each other by IP address. "
                'Drop it, or pass dns_policy="ClusterFirstWithHostNet".',
            )

    def _refuse_idle_profiles(self) -> None:
        source, kustomize = "source-controller", "kustomize-controller"
        tenants = (APPLIERS if self.multitenant else ()) + (CLOUD_CLIENTS if self.multitenant_workload_identity else ())
        readers = {
            "cluster_domain": (source, "notification-controller", "source-watcher"),
            "size": self.selected if self.size == "small" else (source, *APPLIERS),
            "multitenant": [name for name in (*APPLIERS, *self.selected) if name != source],
            "multitenant_workload_identity": (*APPLIERS, *CLOUD_CLIENTS),
            "object_level_workload_identity": (*APPLIERS, *CLOUD_CLIENTS),
            "tenant_service_account": tenants,
            "tenant_decryption_service_account": (kustomize,),
            "tenant_kubeconfig_service_account": APPLIERS,
        }
        for option, names in readers.items():
            if getattr(self, option) not in (False, getattr(Controllers, option)) and not {*names} & {*self.selected}:
                raise OptionError(
                    self._argument(option),
                    f"has no effect on any of the components. Drop it, or add one that reads it, such as {names[0]}.",
                )

    def _image_digests(self, argument: str, value: Any) -> dict[str, pulumi.Input[str]]:
        return {
            name: checked(f'{argument}["{name}"]', pin, _digest if is_late(pin) else _tag_and_digest)
            for name, pin in _by_name(argument, value, self.selected).items()
        }

    def _overrides(self, argument: str, value: Any) -> dict[str, ControllerOptions]:
        overrides = {}
        shards = [deployment_name(name, shard) for name in self.selected for shard in self.shards_of(name)]
        for name, options in _by_name(argument, value, [*self.selected, *shards]).items():
            if isinstance(options, Controllers):
                raise OptionError(f'{argument}["{name}"]', "got Controllers(...). Pass ControllerOptions(...).")
            overrides[name] = option_group(f'{argument}["{name}"]', options, ControllerOptions)
            if name in shards and overrides[name].service_account_annotations:
                raise OptionError(
                    f'{argument}["{name}"].service_account_annotations',
                    "a shard runs as its controller's ServiceAccount. Set them on that controller.",
                )
        return overrides

    def _clean_pull_secret(self) -> None:
        argument = self._argument("image_pull_secret")
        secret, credentials = self.image_pull_secret, self.registry_credentials
        if credentials is None:
            if secret is not None and not isinstance(secret, Existing):
                self._set("image_pull_secret", Existing(checked(argument, secret, scalars.object_name)))
            return
        if isinstance(secret, Existing):
            raise OptionError(argument, "an Existing Secret is never written. Drop registry_credentials, or Existing.")
        self._plain("image_pull_secret", scalars.object_name, DEFAULT_PULL_SECRET)
        if not isinstance(credentials, BasicAuth):
            pair = checked(self._argument("registry_credentials"), credentials, _user_and_password)
            halves = (lift(lambda text, half=half: text.split(":", 1)[half], pair) for half in (0, 1))
            self._set("registry_credentials", BasicAuth(*halves))


def _by_name(argument: str, value: Any, names: Sequence[str]) -> dict[str, Any]:
    given = scalars.mapping(argument, value)
    for name in given:
        if name not in (*names, OPERATOR):
            raise OptionError(argument, f'"{name}" is not among the components. {suggestion(name, names)}')
    return given


def _names(argument: str, value: Any) -> tuple[str, ...]:
    """Names, also when they are joined by commas as on Flux's command line."""
    joined = ",".join(scalars.verbatim(argument, plain(argument, item)) for item in scalars.items(argument, value))
    return tuple(name.strip() for name in joined.split(",") if name.strip())


def _taint_keys(argument: str, value: Any) -> tuple[str, ...]:
    return tuple(pod_fields.qualified_name(argument, key) for key in _names(argument, value))


def _domain(argument: str, value: Any) -> str:
    return scalars.object_name(argument, scalars.text(argument, value).strip(".").lower())


def _unprivileged_port(argument: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not 1024 <= value <= 65535:
        raise OptionError(argument, f"expected a port from 1024 to 65535, got {value!r}. Flux does not run as root.")
    return value


def _dns_policy(argument: str, value: Any) -> str:
    for policy in _DNS_POLICIES:
        if policy.lower() == scalars.text(argument, value).lower():
            return policy
    raise OptionError(
        argument,
        f'"{value}" is not offered. Use "Default" for the DNS of the node, or "ClusterFirstWithHostNet".',
    )


def _api_server(argument: str, value: Any) -> str:
    """As `host:port`. The error does not quote it, since a URL may hold a password."""
    found = _API_SERVER.fullmatch(scalars.text(argument, value))
    if not found or not 0 < (port := int(found["port"] or 443)) <= 65535:
        raise OptionError(
            argument,
            'expected a host and port that speak HTTPS, with no login or path. Write it like "https://10.0.0.10:6443" '
            'or "[fd00::10]:6443".',
        )
    return f"[{found['ipv6']}]:{port}" if found["ipv6"] else f"{found['host']}:{port}"


def _tag_and_digest(argument: str, value: Any) -> str:
    """A whole image reference will do too. Where the image lies is for `registry` to say."""
    found = _IMAGE_PIN.fullmatch(scalars.text(argument, value))
    if not found:
        raise OptionError(argument, 'expected a tag and a digest, as in "v1.9.4@sha256:" followed by 64 hex digits.')
    tag = found["tag"] if re.match(r"v?[0-9]", found["tag"] or "") else None
    return f"{tag}@{found['digest']}" if tag else found["digest"]


def _digest(argument: str, value: Any) -> str:
    return _tag_and_digest(argument, value).rpartition("@")[2]


def _user_and_password(argument: str, value: Any) -> str:
    if not isinstance(value, str) or not all(value.strip().partition(":")):
        raise OptionError(argument, 'expected BasicAuth(username, password), or "user:password".')
    return value
