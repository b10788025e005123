"""The one way from install arguments to manifests: fetch, render, patch."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass

import pulumi

from flux_components.clients.kustomize import build_with_program
from flux_components.errors import OptionError
from flux_components.options.controllers import Controllers
from flux_components.options.existing import Existing
from flux_components.options.inputs import is_late
from flux_components.options.settings import DEFAULT_NAMESPACE, InstallSettings, install_settings
from flux_components.program import Program, Releases
from flux_components.releases import conversions
from flux_components.render import secrets
from flux_components.render.idle_options import Use, use_by_install, use_by_operator
from flux_components.render.install import render_install
from flux_components.render.operator import render_operator
from flux_components.render.patches import Kustomize, apply_patches, unmatched_patches
from flux_components.render.placeholders import NAMESPACE_PLACEHOLDER, Placeholders, late_values
from flux_components.render.release import Manifest, parse_release
from flux_components.render.secrets import Need


@dataclass(frozen=True)
class InstallPlan:
    """The objects of an install. Late values stand in them as words that `placeholders` fills."""

    namespace: str
    objects: list[Manifest]
    pull_secret: Manifest | None
    needs: list[Need]
    placeholders: Placeholders
    use: Use
    """Which of the settings in `Controllers` have an effect on these objects."""


def plan_install(settings: InstallSettings, releases: Releases, kustomize: Kustomize) -> InstallPlan:
    files = releases.flux(settings.version, settings.distribution)
    release = parse_release(settings.version, files, settings.controllers.selected, conversions.load)

    def judge(unmatched: list[int]) -> Use:
        use = use_by_install(settings.controllers, settings.version, unmatched)
        use.refuse_idle()
        return use

    return _plan(settings, functools.partial(render_install, release), judge, kustomize)


def plan_operator(settings: InstallSettings, releases: Releases, kustomize: Kustomize) -> InstallPlan:
    text = releases.operator(settings.version, settings.distribution)
    judge = functools.partial(use_by_operator, settings.controllers, own_namespace=not settings.existing_namespace)
    # The same options may serve its instance too, which then makes a Secret of its own.
    return _plan(settings, functools.partial(render_operator, text, settings.version), judge, kustomize, "-operator")


def plan_pull_secret(
    controllers: Controllers, namespace: str, needs: list[Need], suffix: str = ""
) -> tuple[pulumi.Input[str] | None, Manifest | None]:
    """Its name, and the Secret if it is ours. An existing one is added to `needs`."""
    if isinstance(controllers.image_pull_secret, Existing):
        needs.append(Need.secret("Controllers.image_pull_secret", controllers.image_pull_secret, secrets.REGISTRY_KEYS))
        return needs[-1].name, None
    if controllers.image_pull_secret is None:
        return None, None
    name = controllers.image_pull_secret + suffix
    data = secrets.registry_data(controllers.registry, controllers.registry_credentials)
    return name, secrets.secret(name, namespace, data)


def _plan(
    settings: InstallSettings,
    renderer: Callable[..., list[Manifest]],
    judge: Callable[[list[int]], Use],
    kustomize: Kustomize,
    secret_suffix: str = "",
) -> InstallPlan:
    controllers, placeholders = settings.controllers, Placeholders()
    namespace = NAMESPACE_PLACEHOLDER if is_late(settings.namespace) else str(settings.namespace)
    existing = settings.existing_namespace
    needs = [Need("namespace", "Namespace", settings.namespace, existing.is_resource, [])] if existing else []
    pull_secret_name, pull_secret = plan_pull_secret(controllers, namespace, needs, secret_suffix)
    pull_secret_name, known = placeholders.hide(pull_secret_name), placeholders.hide(controllers)
    objects = renderer(
        namespace,
        known,
        own_namespace=not existing,
        pull_secret=pull_secret_name,
        api_server=placeholders.hide(controllers.api_server_variables),
    )
    use = judge(unmatched_patches(objects, known.patches, namespace))
    patched = apply_patches(objects, known.patches, namespace, kustomize)
    return InstallPlan(namespace, patched, pull_secret, needs, placeholders, use)


def render(
    *,
    version: str,
    namespace: str | Existing = DEFAULT_NAMESPACE,
    controllers: Controllers | None = None,
    distribution: str | os.PathLike[str] | None = None,
) -> list[Manifest]:
    """The objects of an install, with no engine and no cluster.

    The arguments are those of `FluxInstall`, as plain values. An `Existing` namespace is left out, and so is every
    Secret. Patches need `kustomize` or `kubectl` on `PATH`.
    """
    settings = install_settings(
        {"version": version, "namespace": namespace, "controllers": controllers, "distribution": distribution}
    )
    if is_late(settings.namespace):
        raise OptionError("namespace", "render() needs a plain name, not an Output. Call it inside apply().")
    plan = plan_install(settings, Program.current().releases, build_with_program)
    if any(True for _ in late_values(plan.placeholders.fill(plan.objects))):
        raise OptionError("controllers", "render() needs plain values, not Outputs. Call it inside apply().")
    return plan.objects
