"""From Flux's Deployments to the option `controllers`. It does no more than guess: `compare` says what it missed."""

from collections.abc import Mapping
from typing import Any

from flux_components.adoption.field_changes import BOOKKEEPING, is_stored_as
from flux_components.fleet.init.reading import Options, Reading, given, losses, may_be_secret
from flux_components.model.objects import CRD, Object, Ref, annotations
from flux_components.options.controllers import DEFAULT_COMPONENTS, DEFAULT_DOMAIN, DEFAULT_REGISTRY
from flux_components.render.pods import main_container

Objects = Mapping[Ref, Object]

# With a secret in what delivers the Deployment, any of these may hold it.
_FREE_TEXT = ("env", "extra_args", "annotations", "labels", "service_account_annotations")
_KNOWN = (*DEFAULT_COMPONENTS, "image-reflector-controller", "image-automation-controller", "source-watcher")


def install_flags(theirs: Objects) -> Options:
    """The options that `flux install` has too."""
    running = {ref.name: item for ref, item in theirs.items() if ref.kind == "Deployment"}
    names = [name for name in _KNOWN if name in running]
    flags = dict(one.partition("=")[::2] for one in main_container(running[names[0]]).get("args", ()))
    domain = flags.get("--storage-adv-addr", "").partition(".svc.")[2].strip(".")
    has_all = {*DEFAULT_COMPONENTS} <= {*names}
    return image_options({name: running[name] for name in names}) | given(
        components=None if has_all else names,
        components_extra=names[len(DEFAULT_COMPONENTS) :] if has_all else None,
        watch_all_namespaces=False if flags.get("--watch-all-namespaces") == "false" else None,
        log_level=level if (level := flags.get("--log-level")) in ("debug", "error") else None,
        network_policy=None if any(ref.kind == "NetworkPolicy" for ref in theirs) else False,
        cluster_domain=None if domain == DEFAULT_DOMAIN else domain,
    )


def image_options(deployments: Mapping[str, Object], usual_registry: str = DEFAULT_REGISTRY) -> Options:
    images = {name: main_container(item)["image"] for name, item in deployments.items()}
    registry = next(iter(images.values())).rpartition("/")[0]
    pull_secrets = _pod(next(iter(deployments.values()))).get("imagePullSecrets")
    return given(
        registry=None if registry == usual_registry else registry,
        image_digests={name: image for name, image in images.items() if "@" in image},
        image_pull_secret=pull_secrets and {"existing": pull_secrets[0]["name"]},
    )


def pod_options(theirs: Objects, plain: Objects, *, has_secrets: bool) -> Options:
    """What sets their pods apart from those in `plain`. What all have is shared, and the rest overrides."""
    own = {}
    for ref in (ref for ref in plain if ref.kind == "Deployment" and ref in theirs):
        account = Ref("v1", "ServiceAccount", ref.namespace, ref.name)
        marks = _added(*(annotations(side[account]) if account in side else {} for side in (theirs, plain)))
        own[ref.name] = _of_deployment(theirs[ref], plain[ref]) | given(service_account_annotations=marks)
        own[ref.name] = {key: value for key, value in own[ref.name].items() if not has_secrets or key not in _FREE_TEXT}
    shared = common([*own.values()])
    overrides = {name: {key: value for key, value in one.items() if key not in shared} for name, one in own.items()}
    return shared | given(overrides=given(**overrides))


def common(options: list[Options]) -> Options:
    return {key: value for key, value in options[0].items() if all(one.get(key) == value for one in options)}


def compare(theirs: Objects, ours: Objects, reading: Reading, *, is_live: bool) -> None:
    for ref, item in ours.items():
        if ref in theirs and ref.kind != CRD:
            reading.missing += losses(theirs[ref], item, is_live=is_live)
        elif ref.kind == "NetworkPolicy":
            reading.missing.append(f"{ref} would be added")
    if others := ", ".join(str(ref) for ref in theirs if ref not in ours and ref.kind != CRD):
        if is_live:
            reading.notes.append(f"These stay as they are, and are not upgraded: {others}")
        else:
            reading.missing.append(f"These would leave Flux's file in Git: {others}")


def _of_deployment(theirs: Object, plain: Object) -> Options:
    pod, container, usual = _pod(theirs), main_container(theirs), main_container(plain)
    metadata = [side["spec"]["template"]["metadata"] for side in (theirs, plain)]
    fields = {"tolerations": "tolerations", "affinity": "affinity", "topology_spread": "topologySpreadConstraints"}
    fields["priority_class"] = "priorityClassName"
    replicas, resources = theirs["spec"].get("replicas", 1), container.get("resources", {})
    usual_variables = {one["name"]: one.get("value") for one in usual.get("env", ())}
    variables = [one for one in container.get("env", ()) if usual_variables.get(one["name"], 0) != one.get("value")]
    marks = {key: _added(*(side.get(key, {}) for side in metadata)) for key in ("labels", "annotations")}
    return given(
        **{option: pod.get(field) for option, field in fields.items() if pod.get(field) != _pod(plain).get(field)},
        **marks,
        node_selector=_added(pod.get("nodeSelector", {}), _pod(plain).get("nodeSelector", {})),
        replicas=None if replicas == plain["spec"].get("replicas", 1) else replicas,
        resources=given(
            **{
                key: _added(one, usual.get("resources", {}).get(key, {}))
                for key, one in resources.items()
                if key != "claims"
            }
        ),
        env={one["name"]: one.get("valueFrom", one.get("value", "")) for one in variables if not may_be_secret(one)},
        extra_args=[
            one for one in container.get("args", ()) if one not in usual.get("args", ()) and not may_be_secret(one)
        ],
    )


def _pod(deployment: Object) -> Object:
    pod: Object = deployment["spec"]["template"]["spec"]
    return pod


def _added(theirs: Mapping[str, Any], plain: Mapping[str, Any]) -> Options:
    return {
        key: value
        for key, value in theirs.items()
        if not (is_stored_as(value, plain.get(key)) or key.startswith(BOOKKEEPING) or may_be_secret({key: value}))
    }
