"""FluxBootstrapGit."""

import posixpath
from collections.abc import Sequence
from typing import Any, Unpack

import pulumi

from flux_components import pulumi_internals
from flux_components.bootstrap.git_managed import as_seeded
from flux_components.bootstrap.published_folder import fingerprint
from flux_components.clients import cache
from flux_components.components.children import sync as syncing
from flux_components.components.children.bootstrap import apply_published, publisher_fields
from flux_components.components.children.bootstrap_plan import BootstrapPlan, check_bootstrap, plan_bootstrap
from flux_components.components.children.children import Children
from flux_components.components.children.handover import hand_over
from flux_components.components.children.install import (
    claim_install,
    make_migration,
)
from flux_components.components.children.parent import Parent
from flux_components.components.children.sync import SyncChildren
from flux_components.components.installer import Foundation, InstallAttributes, Installer
from flux_components.errors import OptionError
from flux_components.model.objects import Ref
from flux_components.model.stored import Props, inputs, key_of
from flux_components.options import scalars
from flux_components.options.arguments import InstallArgs, SyncArgs
from flux_components.options.bootstrap import Sync, generation, ordered_syncs
from flux_components.options.credentials import Proxy, Tls
from flux_components.options.git_publishing import CommitOptions, GitPublishing, PushAuth, git_publishing
from flux_components.options.inputs import lift, plain, refuse_unknown
from flux_components.options.management import ManagedBy, is_managed_by_git
from flux_components.options.settings import delivery_settings, install_settings, lifecycle_settings
from flux_components.render.bootstrap import ROOT
from flux_components.render.secrets import push_credentials
from flux_components.steps.migration import Migration
from flux_components.steps.publish import Publish
from flux_components.steps.ready import ControllersReady
from flux_components.steps.resume import Resume

_OWN_ARGUMENTS = (
    "syncs",
    "managed_by",
    "shared_generation",
    "push_auth",
    "push_tls",
    "push_proxy",
    "commit_options",
    "delete_files",
    "secret_name",
)
_Files = pulumi.Output[dict[str, bytes]]


class FluxBootstrapGitArgs(InstallArgs, SyncArgs):
    """The keyword arguments of `FluxBootstrapGit` that it shares with other components."""


class FluxBootstrapGit(Installer, InstallAttributes):
    """Installs Flux, commits its manifests, and has it manage itself from that repository.

    It has the attributes of `Installer` too.

    Args:
        name: The component's name.
        opts: Resource options. `retain_on_delete` and `protect` there mean all parts.
        syncs: Further Kustomizations, such as infrastructure and then apps.
        managed_by: With "git", Pulumi starts Flux and then leaves it to the repository: the other arguments only seed
            what Git lacks. Credentials and variables stay Pulumi's.
        shared_generation: Lets many clusters share the path. All pass the same number, from 1, and the same options.
            Raise it to change them all; any other difference is refused.
        push_auth: A credential to push with, which never reaches the cluster. By default the source's is used, or,
            where that is `Existing` or no Secret at all, your own Git set-up.
        push_tls: A private CA or client certificate to push with. By default the source's.
        push_proxy: A proxy to push through. By default that of your environment, since the source's is the cluster's.
        commit_options: The author, message and signature, and what to do about a protected branch.
        delete_files: Delete Flux's files from Git on destroy, if this stack wrote them.
        secret_name: The name of the Secret made from the source's `auth`.
        **args: See `InstallArgs` and `SyncArgs`. The source is a `GitSource` with a branch.

    Attributes:
        commit: The commit that holds the files: ours, or the branch's tip if they were there already.
        revision: The revision that the root applied. None if `wait_for_ready` is False.
        root: The children of the root sync.
        syncs: The children of each of `syncs`, by name.
        publish: The step that commits.
        resume: The step that lets the root run again after a change.
    """

    commit: pulumi.Output[str]
    publish: Publish
    revision: pulumi.Output[str | None]
    root: SyncChildren
    syncs: dict[str, SyncChildren]
    migration: Migration | None
    ready: ControllersReady | None
    resume: Resume

    def __init__(
        self,
        name: str,
        opts: pulumi.ResourceOptions | None = None,
        *,
        syncs: Sequence[Sync] = (),
        managed_by: ManagedBy = "pulumi",
        shared_generation: int | None = None,
        push_auth: PushAuth | None = None,
        push_tls: Tls | None = None,
        push_proxy: Proxy | None = None,
        commit_options: CommitOptions | None = None,
        delete_files: bool = False,
        secret_name: str = "flux-system",
        **args: Unpack[FluxBootstrapGitArgs],
    ) -> None:
        refuse_unknown("FluxBootstrapGit", args, [*FluxBootstrapGitArgs.__annotations__, *_OWN_ARGUMENTS])
        settings, lifecycle, delivery = install_settings(args), lifecycle_settings(args), delivery_settings(args)
        shared = generation(shared_generation)
        is_gits = is_managed_by_git(managed_by)
        if is_gits and shared:
            raise OptionError(
                "shared_generation",
                'has no effect with managed_by="git": any number of clusters may follow what Git holds. Take it out.',
            )
        git = git_publishing(
            args.get("source"),
            delivery,
            push_auth=push_auth,
            push_tls=push_tls,
            push_proxy=push_proxy,
            commit_options=commit_options,
            delete_files=delete_files,
            generation=shared,
        )
        ordered = ordered_syncs(syncs)
        check_bootstrap(settings, git.source, delivery, ordered)
        secret_name = scalars.object_name("secret_name", plain("secret_name", secret_name))
        super().__init__("flux-components:index:FluxBootstrapGit", name, None, opts)
        end_outputs = pulumi_internals.begin_outputs()

        parent = Parent(self, lifecycle, opts)
        plan = plan_bootstrap(parent, settings, git.source, delivery, ordered, shared, auth=secret_name)
        files, access = plan.publication.files(), _git_access(parent, plan, git)

        fields: dict[str, Any] = {"root": Ref.of(plan.root.kustomization).stored, "managed_by_git": is_gits or None}
        fields |= _files_to_delete(git, settings.namespace, files, access, is_gits)
        children = claim_install(parent, settings, plan.install, plan.contents, branch=_branch(git, access), **fields)
        self.migration, children = (
            (None, children) if is_gits else make_migration(children, settings.version, is_in_git=True)
        )
        self.publish, children = _make_publish(children, plan, git, settings.version, files, access, is_gits)
        if is_gits:
            made = hand_over(children, plan, self.publish.commit, settings.version)
        else:
            applied = self.publish.overlay.apply(plan.publication.with_overlay, run_with_unknowns=True)
            made = apply_published(children, plan, self.publish.commit, applied)

        exact_version = None if is_gits else settings.version
        self._foundation = Foundation(children, settings.controllers, exact_version, root_source=plan.root.source)
        self._show(children, made.install, made.guard, made.version or settings.version)
        self.root, self.syncs, self.ready, self.resume = made.root, made.syncs, made.ready, made.resume
        self.commit, self.revision = self.publish.commit, made.revision
        self.register_outputs(
            {"namespace": self.namespace, "version": self.version, "commit": self.commit, "revision": self.revision}
        )
        end_outputs()


def _git_access(parent: Parent, plan: BootstrapPlan, git: GitPublishing) -> pulumi.Output[dict[str, Any]]:
    credentials = dict(push_credentials(git.auth, git.tls, git.proxy))
    if git.auth is git.source.auth:
        scanned = plan.scanned_hosts.get(ROOT)
    else:
        step = syncing.scan_host_keys(parent, "push-", git.source, git.auth)
        scanned = step.output("known_hosts") if step else None
    return pulumi.Output.from_input(
        inputs(
            credentials=credentials if scanned is None else credentials | {"known_hosts": scanned},
            author_name=git.commit.author_name,
            author_email=git.commit.author_email,
            signing_key=git.commit.signing_key,
            key_id=git.commit.key_id,
            passphrase=git.commit.passphrase,
        )
    )


def _branch(git: GitPublishing, access: pulumi.Output[Props]) -> pulumi.Output[Props]:
    credentials = access.apply(lambda known: known[key_of("credentials")])
    return pulumi.Output.secret(inputs(url=git.url, name=git.source.branch, credentials=credentials))


def _files_to_delete(
    git: GitPublishing, namespace: pulumi.Input[str], files: _Files, access: object, is_gits: bool
) -> dict[str, Any]:
    """The claim holds a Git credential only if destroy needs one."""
    if not git.deletes_files:
        return {}
    as_written = as_seeded if is_gits else bytes
    published = inputs(
        **_place(git, namespace),
        fingerprints=files.apply(lambda known: {name: fingerprint(as_written(known[name])) for name in known}),
        message=lift(_message, "Remove Flux from", git.path, None, git.commit.message_appendix),
    )
    return {"published_files": published, "git_access": access}


def _make_publish(
    children: Children,
    plan: BootstrapPlan,
    git: GitPublishing,
    version: str,
    files: _Files,
    access: object,
    is_gits: bool,
) -> tuple[Publish, Children]:
    step, children = children.gate(
        Publish,
        "publish",
        is_retained=not git.deletes_files,
        **publisher_fields(children, plan, planned=plan.publication.planned),
        managed_by_git=is_gits or None,
        **_place(git, children.claim.namespace),
        files=files.apply(lambda known: {name: cache.store(content) for name, content in known.items()}),
        git_access=access,
        message=lift(_message, f"Set up Flux v{version} in", git.path, git.commit.message, git.commit.message_appendix),
        push=git.commit.push,
    )
    step.notice.apply(children.parent.warn)
    children.parent.announce("To commit", step.changes)
    return step, children


def _place(git: GitPublishing, namespace: pulumi.Input[str]) -> dict[str, Any]:
    folder = lift(lambda path, name: posixpath.normpath(f"{path}/{name}"), git.path, namespace)
    return {"url": git.url, "branch": git.source.branch, "review_branch": git.commit.review_branch, "folder": folder}


def _message(action: str, path: str, chosen: str | None, appendix: str | None) -> str:
    return "\n\n".join(filter(None, (chosen or f"{action} {path[2:] or 'the top folder'}", appendix)))
