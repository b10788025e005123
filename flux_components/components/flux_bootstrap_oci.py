"""FluxBootstrapOci."""

from collections.abc import Sequence
from typing import Unpack

import pulumi

from flux_components import pulumi_internals
from flux_components.bootstrap.published_folder import KUSTOMIZATION_FILE, listing_of
from flux_components.clients import cache
from flux_components.components.children import pushing
from flux_components.components.children.bootstrap import apply_published, publisher_fields
from flux_components.components.children.bootstrap_plan import BootstrapPlan, check_bootstrap, plan_bootstrap
from flux_components.components.children.children import Children
from flux_components.components.children.install import (
    claim_install,
    make_migration,
)
from flux_components.components.children.parent import Parent
from flux_components.components.children.sync import SyncChildren
from flux_components.components.installer import Foundation, InstallAttributes, Installer
from flux_components.errors import OptionError
from flux_components.model.objects import Ref
from flux_components.model.stored import inputs
from flux_components.options.arguments import InstallArgs, SyncArgs
from flux_components.options.bootstrap import Sync, generation, ordered_syncs
from flux_components.options.credentials import Proxy, Tls
from flux_components.options.inputs import refuse_unknown
from flux_components.options.oci_publishing import OciPublishing, RegistryAuth, oci_publishing, root_source
from flux_components.options.settings import delivery_settings, install_settings, lifecycle_settings
from flux_components.steps.migration import Migration
from flux_components.steps.push import PushRoot
from flux_components.steps.ready import ControllersReady
from flux_components.steps.resume import Resume

_OWN_ARGUMENTS = ("signing", "syncs", "shared_generation", "push_auth", "push_tls", "push_proxy")


class FluxBootstrapOciArgs(InstallArgs, SyncArgs):
    """The keyword arguments of `FluxBootstrapOci` that it shares with other components."""


class FluxBootstrapOci(Installer, InstallAttributes):
    """Installs Flux, pushes its manifests as a signed artifact, and has it manage itself from that, with no Git.

    It has the attributes of `Installer` too.

    Args:
        name: The component's name.
        opts: Resource options. `retain_on_delete` and `protect` there mean all parts.
        signing: A `SigningKey`, `Signing(...)` or a private key's text. False leaves the artifact unsigned.
        syncs: Further Kustomizations, each with its own source, such as infrastructure and then apps.
        shared_generation: Lets many clusters share the tag. All pass the same number, from 1, and the same options.
            Raise it to change them all; any other difference is refused.
        push_auth: A credential to push with, which never reaches the cluster. By default the source's is used, or,
            where that is `Existing` or no Secret at all, your Docker logins.
        push_tls: A private CA or client certificate to push with. By default the source's.
        push_proxy: A proxy to push through. By default that of your environment, since the source's is the cluster's.
        **args: See `InstallArgs` and `SyncArgs`, without `path`. The source is an `OciSource` with a tag. Its
            `verify` is the public half of the signing key by default.

    Attributes:
        digest: The digest of the root artifact.
        revision: The revision that the root applied. None if `wait_for_ready` is False.
        root: The children of the root sync.
        syncs: The children of each of `syncs`, by name.
        publish: The step that pushes and signs.
        resume: The step that lets the root run again after a change.
    """

    digest: pulumi.Output[str]
    publish: PushRoot
    revision: pulumi.Output[str | None]
    root: SyncChildren
    syncs: dict[str, SyncChildren]
    migration: Migration
    ready: ControllersReady | None
    resume: Resume

    def __init__(
        self,
        name: str,
        opts: pulumi.ResourceOptions | None = None,
        *,
        signing: pushing.SigningChoice = None,
        syncs: Sequence[Sync] = (),
        shared_generation: int | None = None,
        push_auth: RegistryAuth | None = None,
        push_tls: Tls | None = None,
        push_proxy: Proxy | None = None,
        **args: Unpack[FluxBootstrapOciArgs],
    ) -> None:
        refuse_unknown("FluxBootstrapOci", args, [*FluxBootstrapOciArgs.__annotations__, *_OWN_ARGUMENTS])
        settings, lifecycle, delivery = install_settings(args), lifecycle_settings(args), delivery_settings(args)
        ordered, shared = ordered_syncs(syncs), generation(shared_generation)
        publishing = oci_publishing(
            root_source(args.get("source"), delivery, ordered),
            push_auth=push_auth,
            push_tls=push_tls,
            push_proxy=push_proxy,
            signing=pushing.signing_of(signing),
        )
        if signing is None:
            raise OptionError(
                "signing",
                'is required, since whoever can push the root controls the cluster. Pass SigningKey("name") or '
                "Signing(...), or False to go without a signature.",
            )
        source = pushing.verified_source("OciSource.verify", publishing)
        check_bootstrap(settings, source, delivery, ordered)
        super().__init__("flux-components:index:FluxBootstrapOci", name, None, opts)
        end_outputs = pulumi_internals.begin_outputs()

        parent = Parent(self, lifecycle, opts)
        plan = plan_bootstrap(parent, settings, source, delivery, ordered, shared)
        files = plan.publication.files()

        root = Ref.of(plan.root.kustomization).stored
        children = claim_install(parent, settings, plan.install, plan.contents, root=root)
        self.migration, children = make_migration(children, settings.version)
        self.publish, children = _make_publish(children, plan, publishing, files)
        applied = pulumi.Output.from_input(plan.publication.without_overlay)
        made = apply_published(children, plan, self.publish.release, applied)

        self._foundation = Foundation(children, settings.controllers, settings.version, root_source=plan.root.source)
        self._show(children, made.install, made.guard, settings.version)
        self.root, self.syncs, self.ready, self.resume = made.root, made.syncs, made.ready, made.resume
        self.digest, self.revision = self.publish.digest, made.revision
        self.register_outputs(
            {"namespace": self.namespace, "version": self.version, "digest": self.digest, "revision": self.revision}
        )
        end_outputs()


def _make_publish(
    children: Children, plan: BootstrapPlan, publishing: OciPublishing, files: pulumi.Output[dict[str, bytes]]
) -> tuple[PushRoot, Children]:
    parent, content = children.parent, inputs(files=files.apply(_stored_with_listing), annotations={})
    fields = pushing.push_fields(parent.urn, publishing, content, adopt=parent.lifecycle.adopt)
    step, children = children.gate(PushRoot, "publish", is_retained=True, **fields | publisher_fields(children, plan))
    pushing.report(step, parent.component)
    return step, children


def _stored_with_listing(files: dict[str, bytes]) -> dict[str, str]:
    return {name: cache.store(content) for name, content in (files | {KUSTOMIZATION_FILE: listing_of(files)}).items()}
