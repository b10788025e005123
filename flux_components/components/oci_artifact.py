"""OciArtifact."""

import functools
import inspect
import os
from collections.abc import Mapping, Sequence
from typing import Any, Never

import pulumi

from flux_components.components.children import pushing
from flux_components.errors import OptionError
from flux_components.model.stored import inputs
from flux_components.options import scalars
from flux_components.options.credentials import Proxy, Tls, WorkloadIdentity
from flux_components.options.existing import Existing
from flux_components.options.inputs import checked, refuse_unknown
from flux_components.options.oci_publishing import RegistryAuth, artifact_annotations, oci_publishing
from flux_components.options.sources import OciSource, SourceMaker, Verification
from flux_components.steps.push import Push


class OciArtifact(pulumi.ComponentResource, SourceMaker):
    """Pushes a folder as `flux push artifact` does, and signs it. It fits wherever a source does.

    Args:
        name: The component's name.
        opts: Resource options.
        url: `oci://host/repository`, without a tag.
        directory: The folder to push.
        tag: The tag to move. `latest` by default.
        auth: The credential that a cluster pulls with. It pushes too, unless there is `push_auth`.
        signing: A `SigningKey`, `Signing(...)` or a private key's text. By default the artifact is not signed.
        verify: As in `OciSource`. By default the public half of the signing key.
        insecure: Use plain HTTP.
        tls: A private CA or client certificate.
        proxy: The proxy that a cluster pulls through.
        push_auth: A credential to push with, which never reaches a cluster. With neither this nor a plain `auth`,
            your Docker logins push.
        push_tls: A private CA or client certificate to push with. By default `tls`.
        push_proxy: A proxy to push through. By default that of your environment.
        ignore: Rules in the form of `.gitignore`, which replace Flux's default ones.
        annotations: Annotations of the artifact, such as `org.opencontainers.image.source`.
        adopt: Move the tag although it names an artifact that something else pushed.

    Attributes:
        digest: The artifact's digest. It is known in a preview, and what uses it waits for the push.
        url: The repository.
        tag: The tag.
        push: The step that pushes.
    """

    digest: pulumi.Output[str]
    url: pulumi.Output[str]
    tag: pulumi.Output[str]
    push: Push

    def __init__(
        self,
        name: str,
        opts: pulumi.ResourceOptions | None = None,
        *,
        url: pulumi.Input[str] | None = None,
        directory: pulumi.Input[str] | os.PathLike[str] | None = None,
        tag: pulumi.Input[str] | None = None,
        auth: RegistryAuth | WorkloadIdentity | Existing | None = None,
        signing: pushing.SigningChoice = None,
        verify: Verification = None,
        insecure: bool = False,
        tls: Tls | Existing | None = None,
        proxy: Proxy | Existing | None = None,
        push_auth: RegistryAuth | None = None,
        push_tls: Tls | None = None,
        push_proxy: Proxy | None = None,
        ignore: str | Sequence[str] | None = None,
        annotations: Mapping[str, pulumi.Input[str]] | None = None,
        adopt: bool = False,
        **unknown: Never,
    ) -> None:
        refuse_unknown("OciArtifact", unknown, list(inspect.signature(OciArtifact).parameters)[2:-1])
        source = _source(
            url=url, tag=tag, auth=auth, verify=verify, insecure=insecure, tls=tls, proxy=proxy, ignore=ignore
        )
        self._publishing = oci_publishing(
            source, push_auth=push_auth, push_tls=push_tls, push_proxy=push_proxy, signing=pushing.signing_of(signing)
        )
        content: dict[str, Any] = {
            "directory": checked("directory", directory, _directory),
            "ignore": source.ignore,
            "annotations": artifact_annotations(annotations),
        }
        content["annotations"] = _unless_secret(annotations=content["annotations"], url=source.url, tag=source.tag)
        adopt = adopt is not None and scalars.flag("adopt", adopt)
        super().__init__("flux-components:index:OciArtifact", name, None, opts)

        owner: pulumi.Output[Any] = pulumi.Output.from_input(self.urn.future())
        options = pulumi.ResourceOptions(
            parent=self, retain_on_delete=True, depends_on=opts.depends_on if opts else None
        )
        props = inputs(**pushing.push_fields(owner, self._publishing, content, adopt=adopt))
        self.push = Push(f"{name}-push", props, options)
        pushing.report(self.push, self)
        self.digest, self.url, self.tag = self.push.digest, self.push.url, self.push.tag
        self.register_outputs({"digest": self.digest, "url": self.url, "tag": self.tag})

    @functools.cached_property
    def source(self) -> OciSource:
        """This very artifact, by its digest, with verification on if it is signed."""
        return pushing.verified_source("verify", self._publishing, tag=None, digest=self.digest)


def _source(**fields: Any) -> OciSource:
    try:
        return OciSource(**fields)
    except OptionError as error:
        raise OptionError(error.argument.removeprefix("OciSource."), error.problem) from None


def _directory(argument: str, value: Any) -> str:
    path = os.fspath(value) if isinstance(value, os.PathLike) else scalars.text(argument, value)
    return str(scalars.local_path(argument, path).absolute())


async def _unless_secret(**published: Any) -> Any:
    """Passes the annotations on. The address is shown in previews, and goes into every source."""
    for argument, value in published.items():
        if await pulumi.Output.from_input(value).is_secret():
            raise OptionError(
                argument, "a secret Output would be published. If it is no secret, wrap it in Output.unsecret."
            )
    return published["annotations"]
