"""Reads the Flux of one cluster, and changes nothing there."""

import base64
import posixpath
from collections.abc import Callable, Iterable

from flux_components.adoption import old_install
from flux_components.adoption.takeover import running_controllers
from flux_components.bootstrap.root_files import documents
from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.clients.kube.secrecy import read_secrecy
from flux_components.clients.kustomize import build_with_program
from flux_components.config.modes import FluxConfig, flux_config
from flux_components.config.nodes import Node
from flux_components.config.offline import unknown_secret, without_engine
from flux_components.errors import ClusterError
from flux_components.fleet.differences import leaves
from flux_components.fleet.init import controllers, specs
from flux_components.fleet.init.controllers import Objects
from flux_components.fleet.init.reading import Options, Reading, given, losses
from flux_components.forecast.outcomes import Artifact, NotForeseenError
from flux_components.forecast.sources.fetching import Fetcher
from flux_components.manifests import plan_install, plan_operator
from flux_components.model.marks import owner_of
from flux_components.model.objects import (
    CRD,
    OPERATOR_API,
    OPERATOR_GROUP,
    VERSION_LABEL,
    Object,
    Ref,
    deliverer_of,
    inventory_of,
    labels_of,
    namespace_ref,
    source_of,
)
from flux_components.model.secrecy import Secrecy
from flux_components.options.controllers import OPERATOR
from flux_components.options.scalars import operator_version
from flux_components.options.settings import DEFAULT_NAMESPACE, install_settings
from flux_components.program import Program
from flux_components.render.bootstrap import SYNC_FILE
from flux_components.render.fields import merge
from flux_components.render.pods import main_container
from flux_components.render.release import COMPONENTS_FILE

_INSTANCES_MARKS = ("app.kubernetes.io/", f"{OPERATOR_GROUP}/", "kustomize.toolkit.fluxcd.io/")
_SHORTEST_SECRET = 4
_OPERATORS_REGISTRY = "ghcr.io/controlplaneio-fluxcd"


def read_flux(cluster: Cluster, version: str | None) -> Reading | None:
    """None if it has no Flux. `version` serves where no label tells the release. Raises FluxError."""
    reading = Reading()
    instances, running = cluster.find(OPERATOR_API, "FluxInstance"), running_controllers(cluster)
    if len(namespaces := sorted({ref.namespace for ref in (*running, *map(Ref.of, instances))})) > 1:
        raise ClusterError(f"Flux runs in several namespaces, {', '.join(namespaces)}, and a stack runs one.")
    if not namespaces:
        return None
    first = instances[0] if instances else cluster.get(running[0]) or {}
    if owner := owner_of(first):
        raise ClusterError(f"A stack manages its Flux already: {owner}.")
    if instances:
        _read_operated(cluster, first, reading)
    else:
        _read_installed(cluster, first, version, reading)
    _checked(reading.flux)
    return reading


def _withhold_variables(secrecy: Secrecy, reading: Reading) -> None:
    """Flux may have put a secret variable in any field of what it delivers."""
    held = (item.get("data", {}) for ref, item in secrecy.related.items() if item and ref.kind == "Secret")
    values = {base64.b64decode(text).decode(errors="replace").strip() for data in held for text in data.values()}
    for key in [key for key in reading.flux if key != "mode"]:
        texts = [text for _, text in leaves(reading.flux[key]) if isinstance(text, str)]
        if any(len(value) >= _SHORTEST_SECRET and value in text for value in values for text in texts):
            del reading.flux[key]
            reading.missing.append(f"The option {key} would hold the value of a secret variable")


def _read_installed(cluster: Cluster, controller: Object, version: str | None, reading: Reading) -> None:
    namespace = controller["metadata"]["namespace"]
    refs = [ref for ref in old_install.find_labelled(cluster, namespace) if ref.kind != CRD]
    theirs = _whole(cluster, [namespace_ref(namespace), *refs, Ref.of(controller)])
    root = _root_of(cluster, controller, reading)
    source = root and cluster.get(source_of(root))
    mode = {"GitRepository": "git", "OCIRepository": "oci"}.get(source["kind"]) if source else None
    if root and not mode:
        reading.missing.append(f"{Ref.of(root)} applies Flux itself from {source_of(root)}, which no mode publishes to")
    published = _published(cluster, root, source, reading) if root and source and mode == "git" else None
    if published:
        root, source = (published.pop(Ref.of(item)) for item in (root, source) if item)
        theirs, controller = published, published.get(Ref.of(controller), controller)
    secrecy = Secrecy() if published else read_secrecy(cluster, [controller])
    has_secrets = not published and secrecy.may_hold_secret(controller)
    if not (version := labels_of(controller).get(VERSION_LABEL, "").removeprefix("v") or version):
        raise ClusterError("No label tells its Flux's release. Pass --version with the one that it runs.")
    install = {"mode": "install", "version": version} | _place(namespace)
    ours = _read_controllers(theirs, install, controllers.install_flags(theirs), _installed, has_secrets=has_secrets)
    controllers.compare(theirs, ours, reading, is_live=not published)
    reading.flux |= install
    if root and source and mode:
        reading.flux["mode"] = mode
        specs.read_root(source, root, reading, has_secrets=has_secrets)
        for item in (source, root):
            marks = {key: value for key, value in item.items() if key != "spec"}
            reading.missing += losses(marks, {"kind": item["kind"], "metadata": {}}, is_live=False) * bool(published)
        _check_root(root, source, ours, reading)
    _withhold_variables(secrecy, reading)


def _check_root(root: Object, source: Object, ours: Objects, reading: Reading) -> None:
    namespace, ref = root["metadata"]["namespace"], source["spec"].get("ref", {})
    reading.missing += [
        f'{Ref.of(item)} is not called "{namespace}", as a bootstrap\'s is'
        for item in (root, source)
        if item["metadata"]["name"] != namespace
    ]
    if source["kind"] == "GitRepository":
        reading.missing += [f"{Ref.of(source)} follows no branch to commit to"] * bool(ref.keys() - {"branch"})
        reading.notes.append("`up` commits with your own Git set-up, unless you add push_auth.")
        return
    reading.missing += [f"{Ref.of(source)} follows no tag to push to"] * bool(ref.keys() - {"tag"})
    own = {(one.kind, one.name) for one in (*ours, Ref.of(root), Ref.of(source))}
    if others := ", ".join(str(one) for one in inventory_of(root) if (one.kind, one.name) not in own):
        reading.missing.append(f"The artifact that `up` pushes would lack these, until syncs deliver them: {others}")
    reading.flux.pop("path", None)
    reading.flux["signing"] = "verify" in source["spec"] and {"secret": "signing_key"}
    if reading.flux["signing"]:
        reading.secrets["signing_key"] = {"env": "FLUX_SIGNING_KEY"}
    reading.notes.append(
        "`up` moves the tag to an artifact of its own, with your Docker logins unless you add push_auth."
    )


def _read_operated(cluster: Cluster, instance: Object, reading: Reading) -> None:
    namespace = instance["metadata"]["namespace"]
    if not (deployment := cluster.get(Ref("apps/v1", "Deployment", namespace, OPERATOR))):
        raise ClusterError(f'{Ref.of(instance)} has no Deployment "{OPERATOR}" beside it, as the mode operator needs.')
    secrecy = read_secrecy(cluster, [instance, deployment])
    version = main_container(deployment)["image"].partition("@")[0].rpartition(":")[2].removeprefix("v")
    operator = {"version": version} | _place(namespace)

    def render(options: Options) -> Objects:
        arguments = _checked({"mode": "operator", "version": "2.x", "operator": options}).arguments["operator"]
        settings = install_settings(arguments, operator_version)
        return _by_ref(plan_operator(settings, Program.current().releases, build_with_program).objects)

    theirs = _whole(cluster, (ref for ref in render(operator) if ref.kind != CRD))
    images = controllers.image_options({OPERATOR: deployment}, _OPERATORS_REGISTRY)
    ours = _read_controllers(theirs, operator, images, render, has_secrets=secrecy.may_hold_secret(deployment))
    # What Git sets stays as Git has it, whatever the options lack.
    of_operator, of_instance = (
        Reading(reading.flux) if deliverer_of(one) else reading for one in (deployment, instance)
    )
    specs.read_instance(instance, of_instance, has_secrets=secrecy.may_hold_secret(instance))
    # The namespace passes from the instance to the operator's component, and keeps all but the instance's own marks.
    own = ours[namespace_ref(namespace)]
    if marks := given(**{key: reading.flux.get(f"common_{key}") for key in ("labels", "annotations")}):
        patch = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, **marks}}
        operator.setdefault("controllers", {})["patches"] = [patch]
        merge(own, patch)
    for key in ("labels", "annotations"):
        held = theirs[Ref.of(own)]["metadata"].get(key, {})
        merge(own["metadata"], {key: {name: held[name] for name in held if name.startswith(_INSTANCES_MARKS)}})
    controllers.compare(theirs, ours, of_operator, is_live=True)
    for options, item in ((operator, deployment), (reading.flux, instance)):
        if deliverer := deliverer_of(item):
            options["managed_by"] = "git"
            reading.notes.append(f"{deliverer} goes on setting {Ref.of(item)}.")
    reading.flux |= {"mode": "operator", "operator": operator}
    _withhold_variables(secrecy, reading)


def _read_controllers(
    theirs: Objects, options: Options, flags: Options, render: Callable[[Options], Objects], *, has_secrets: bool
) -> Objects:
    """Adds the option `controllers`, and returns the objects that the options then stand for."""
    pods = controllers.pod_options(theirs, render(options | given(controllers=flags)), has_secrets=has_secrets)
    options |= given(controllers=flags | pods)
    return render(options)


def _place(namespace: str) -> Options:
    """As `Existing`, the namespace would narrow Flux's NetworkPolicies and leave a bootstrap's files."""
    return {"retain": ["namespace"]} | given(namespace=None if namespace == DEFAULT_NAMESPACE else namespace)


def _root_of(cluster: Cluster, controller: Object, reading: Reading) -> Object | None:
    """The Kustomization through which Flux manages itself."""
    if not (named := deliverer_of(controller)) or not (deliverer := cluster.get(named)):
        return None
    if named.kind == "Kustomization" and named in inventory_of(deliverer):
        return deliverer
    reading.missing.append(f"{named} applies Flux's controllers, and would undo what the file says")
    return None


def _published(cluster: Cluster, root: Object, source: Object, reading: Reading) -> dict[Ref, Object] | None:
    """Flux's own files in Git. The cluster would also show what the kustomization.yaml adds, which stays in effect."""
    namespace = root["metadata"]["namespace"]

    def secret(name: str) -> dict[str, bytes] | None:
        found = cluster.get(Ref("v1", "Secret", namespace, name))
        return found and {key: base64.b64decode(text) for key, text in found.get("data", {}).items()}

    folder = posixpath.normpath(f"/{root['spec'].get('path', '')}/{namespace}").lstrip("/")
    alone = source | {"spec": {key: value for key, value in source["spec"].items() if key != "include"}}
    try:
        with Fetcher() as fetcher:
            files = fetcher.fetch(alone, secret=secret, included=lambda _: Artifact("", {}), is_programs=False).files
        found = [documents(files.get(f"{folder}/{name}", b"")) for name in (COMPONENTS_FILE, SYNC_FILE)]
        objects = _by_ref(item for items in found for item in items or ())
        if all(found) and {Ref.of(root), Ref.of(source)} <= objects.keys():
            return objects
        reason = f"{folder} does not hold them as `flux bootstrap` writes them"
    except NotForeseenError as error:
        reason = str(error)
    reading.missing.append(
        f"Flux's files in Git were not read ({reason}), so these options are those of the cluster. Take out what a "
        "kustomization.yaml adds, or it applies twice"
    )
    return None


def _installed(options: Options) -> Objects:
    settings = install_settings(_checked(options).arguments)
    return _by_ref(plan_install(settings, Program.current().releases, build_with_program).objects)


def _checked(options: Options) -> FluxConfig:
    return without_engine(lambda: flux_config(Node.of(options), "flux", lambda _: unknown_secret()))


def _whole(cluster: Cluster, refs: Iterable[Ref]) -> dict[Ref, Object]:
    return _by_ref(filter(None, side_by_side(cluster.get, refs)))


def _by_ref(items: Iterable[Object]) -> dict[Ref, Object]:
    return {Ref.of(item): item for item in items}
