"""AgeKey."""

from collections.abc import Sequence
from typing import Never

import pulumi

from flux_components.components.children.aliases import pass_aliases_on
from flux_components.model.stored import inputs
from flux_components.options import age
from flux_components.options.generated import AgeKeySettings, age_key_settings
from flux_components.options.inputs import refuse_unknown, suggestion
from flux_components.steps.generated import AgeKeys


class AgeKey(pulumi.ComponentResource):
    """A key pair for SOPS. Files in Git cannot be read without it, so it is protected, and no edit erases a key.

    Args:
        name: The component's name.
        opts: Resource options.
        rotation: The name of the key to encrypt with, such as a date or a counter. A new name makes a new key, and
            the old ones still decrypt. `initial` by default.
        drop: The names of old keys to leave out of `private_key`, and so of the cluster. The state keeps them.
        protect: Whether Pulumi refuses to delete or replace the keys. True unless `opts` says False.

    Attributes:
        private_key: The secret halves of all keys that are not dropped, for `Sops(age_key=...)`.
        recipient: The public half of the key that `rotation` names, for `.sops.yaml`.
        recipients: The public half of each key that is not dropped, by name.
        keys: The step that holds the keys.
    """

    private_key: pulumi.Output[str]
    recipient: pulumi.Output[str]
    recipients: pulumi.Output[dict[str, str]]
    keys: AgeKeys

    def __init__(
        self,
        name: str,
        opts: pulumi.ResourceOptions | None = None,
        *,
        rotation: str | int | None = None,
        drop: Sequence[str | int] = (),
        protect: bool | None = None,
        **unknown: Never,
    ) -> None:
        refuse_unknown("AgeKey", unknown, ("rotation", "drop", "protect"))
        settings = age_key_settings({"rotation": rotation, "drop": drop, "protect": protect})
        super().__init__("flux-components:index:AgeKey", name, None, opts)
        pass_aliases_on(self)
        # None leaves room for the protection of the component, or of a parent.
        is_unprotected = settings.protect is False or (settings.protect is None and opts and opts.protect is False)
        options = pulumi.ResourceOptions(parent=self, protect=None if is_unprotected else True)
        self.keys = AgeKeys(f"{name}-keys", inputs(rotation=settings.rotation), options)
        self.keys.output("names").apply(lambda names: self._warn_of_slips(names, settings))

        # A run that leaves the step out gets its last rotation, whose key is then still in use.
        current = self.keys.output("rotation")
        kept = pulumi.Output.all(self.keys.output("identities"), current).apply(
            lambda got: {key: got[0][key] for key in sorted(got[0]) if key == got[1] or key not in settings.drop}
        )
        self.private_key = pulumi.Output.secret(kept.apply(lambda keys: "".join(f"{key}\n" for key in keys.values())))
        self.recipients = pulumi.Output.unsecret(
            kept.apply(lambda keys: {key: age.recipient_of(identity) for key, identity in keys.items()})
        )
        self.recipient = pulumi.Output.all(self.recipients, current).apply(lambda got: got[0][got[1]])
        self.register_outputs({"recipient": self.recipient, "recipients": self.recipients})

    def _warn_of_slips(self, names: Sequence[str], settings: AgeKeySettings) -> None:
        """No refusal: a stack that is younger than its program, or skipped a rotation, never had some of its keys."""
        old = [name for name in names if name not in (settings.rotation, *settings.drop)]
        for name in (name for name in settings.drop if old and name not in names):
            pulumi.log.warn(f'drop: no key of this stack is called "{name}". {suggestion(name, old)}', self)
