"""One cluster's stack."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pulumi import automation

from flux_components.config.program import KEY, SECRETS, fingerprint
from flux_components.errors import FluxError
from flux_components.fleet.engine_log import EngineLog
from flux_components.fleet.file import PROJECT, Member
from flux_components.fleet.project import Project, anchored_origin
from flux_components.fleet.pulumi_cli import cause_of
from flux_components.fleet.secrets import Secret
from flux_components.model.forecast import FORECAST_VARIABLE
from flux_components.render.text import to_yaml

KUBECONFIG_KEY = "kubernetes:kubeconfig"


@dataclass(frozen=True)
class Record:
    """What the backend knows. `last` is the kind and the result of the last run, such as `update failed`."""

    exists: bool
    last: str | None = None
    outputs: Mapping[str, Any] = field(default_factory=dict, repr=False)


def plain_config(member: Member, options: Mapping[str, Any]) -> dict[str, str]:
    """The options go as JSON text, of which Pulumi reinterprets nothing."""
    context = {"kubernetes:context": member.context} if member.context else {}
    return {f"{PROJECT}:{KEY}": json.dumps(options, indent=2, sort_keys=True, ensure_ascii=False), **context}


def secret_config(member: Member) -> dict[str, Secret]:
    kubeconfig = {KUBECONFIG_KEY: member.kubeconfig} if isinstance(member.kubeconfig, Secret) else {}
    return {f"{SECRETS}:{name}": secret for name, secret in member.secrets.items()} | kubeconfig


class ClusterStack:
    """`log` and `output` are those of the last run."""

    def __init__(self, project: Project, member: Member) -> None:
        self.log, self.output = EngineLog(), ""
        self._project, self._member = project, member
        # As a variable, the path is not stored, so another machine can keep the file elsewhere.
        variables = {"KUBECONFIG": str(member.kubeconfig)} if isinstance(member.kubeconfig, Path) else {}
        self._workspace = project.workspace(**variables)
        self._stack = automation.Stack.select(project.fleet.stack_name(member.name), self._workspace)

    def record(self) -> Record:
        with self._reporting():
            try:
                last = self._stack.info(show_secrets=False)
            except automation.StackNotFoundError:
                return Record(exists=False)
            if last is None:
                return Record(exists=True)
            outputs = self._workspace.run("stack", "output", "--json", "--show-secrets", "--stack", self._stack.name)
            return Record(True, f"{last.kind} {last.result}", json.loads(outputs))

    def outputs(self, *names: str) -> dict[str, Any]:
        """Those of them that it has. A quarter of a record's cost, unless one is a secret."""
        with self._reporting():
            try:
                found = {name: output for name, output in self._stack.outputs().items() if name in names}
            except automation.StackNotFoundError:
                return {}
        if any(output.secret for output in found.values()):
            return {name: value for name, value in self.record().outputs.items() if name in names}
        return {name: output.value for name, output in found.items()}

    def is_applied(self, record: Record) -> bool:
        """Whether the last run brought the stack to what the file says now."""
        secrets = {key: secret.read() for key, secret in secret_config(self._member).items()}
        wanted = fingerprint(self._plain_config() | secrets, PROJECT)
        return record.last == "update succeeded" and record.outputs.get("fingerprint") == wanted

    def preview(self, record: Record, *, refresh: bool) -> list[dict[str, Any]]:
        """Returns the forecasts of its components, in their JSON form."""
        variables = {FORECAST_VARIABLE: str(self._project.folder / "forecasts"), **self._workspace.env_vars}
        self._workspace.env_vars, folder = variables, Path(variables[FORECAST_VARIABLE])
        name = self._stack.name.rpartition("/")[2]

        def written() -> set[tuple[Path, int]]:
            found = set()
            for file in folder.glob(f"{name}-*.json"):
                # It may be that of a stack with a longer name, which is running too.
                with contextlib.suppress(FileNotFoundError):
                    found.add((file, file.stat().st_mtime_ns))
            return found

        earlier = written()
        with self._configured(create=not record.exists):
            try:
                self._run(self._stack.preview, refresh=refresh, diff=True)
            finally:
                if not record.exists:
                    self._workspace.remove_stack(self._stack.name)
        texts = [file.read_text(encoding="utf-8") for file, _ in sorted(written() - earlier)]
        return [json.loads(text) for text in texts if f"urn:pulumi:{name}::" in text.partition('"refusal"')[0]]

    def up(self, record: Record, *, refresh: bool) -> dict[str, Any]:
        """Returns the outputs that are no secret."""
        with self._configured(create=not record.exists):
            outputs = self._run(self._stack.up, refresh=refresh, show_secrets=False).outputs
        return {name: output.value for name, output in outputs.items() if not output.secret}

    def destroy(self) -> None:
        with self._reporting(), self._settings({}, exists=True):
            self._refuse_if_protected()
            self._run(self._stack.destroy, show_secrets=False, remove=True)

    def _refuse_if_protected(self) -> None:
        """With no preview, Pulumi would delete all the rest before it came to a protected key."""
        held = [item for item in self._state().get("resources") or () if item.get("protect")]
        if names := sorted({item.get("parent", item["urn"]).rpartition("::")[2] for item in held}):
            raise FluxError(
                f"Nothing was deleted, since these are protected: {', '.join(names)}.\n"
                "Give them `protect: false` and run `fleet up` first. Destroy then erases any of age_keys for good."
            )

    def _state(self) -> Any:
        """With its secrets encrypted."""
        return json.loads(self._workspace.run("stack", "export", "--stack", self._stack.name))["deployment"]

    def _plain_config(self) -> dict[str, str]:
        return plain_config(self._member, _with_anchored_origins(self._member.options, self._project.fleet.folder))

    @contextlib.contextmanager
    def _configured(self, *, create: bool) -> Iterator[None]:
        name = self._stack.name
        with self._reporting(), self._settings(self._plain_config(), exists=not create):
            if create:
                self._workspace.create_stack(name)
            for key, secret in secret_config(self._member).items():
                # The Automation API would pass it as an argument, which every user of the machine can read. Pulumi
                # drops one newline.
                self._workspace.run("config", "set", "--secret", "--stack", name, key, stdin=f"{secret.read()}\n")
            yield

    @contextlib.contextmanager
    def _settings(self, config: Mapping[str, str], *, exists: bool) -> Iterator[None]:
        provider = self._project.fleet.secrets_provider or ""
        settings: dict[str, Any] = {"config": config} | ({"secretsprovider": provider} if "://" in provider else {})
        # Only a salt stands for a passphrase here. With none, Pulumi Cloud would encrypt the stack with its own key.
        if exists and provider == "passphrase":
            used = self._state().get("secrets_providers") or {}
            settings |= {"encryptionsalt": used["state"]["salt"]} if used.get("type") == provider else {}
        file = self._project.folder / f"Pulumi.{self._stack.name.rpartition('/')[2]}.yaml"
        file.write_text(to_yaml([settings]), encoding="utf-8")
        try:
            yield
        finally:
            file.unlink(missing_ok=True)

    def _run(self, operation: Callable[..., Any], **options: Any) -> Any:
        command = self._workspace.pulumi_command

        def note(event: automation.EngineEvent) -> None:
            if event.prelude_event:
                command.engine_runs.set()
            self.log.note(event)

        try:
            result = operation(on_event=note, color="never", suppress_progress=True, **options)
        except automation.CommandError as error:
            self.output = str(error).partition("\n stdout: ")[2].rpartition("\n stderr: ")[0]
            raise
        finally:
            if command.has_left_lock:
                self._workspace.run("cancel", "--yes", "--stack", self._stack.name)
        self.output = result.stdout
        return result

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except automation.ConcurrentUpdateError as error:
            raise FluxError(
                f"{cause_of(error)}\nIf that run is dead, release the stack with "
                f"`pulumi cancel --stack {self._project.fleet.organization or 'organization'}/{PROJECT}/"
                f"{self._stack.name.rpartition('/')[2]}`."
            ) from None
        except automation.CommandError as error:
            raise FluxError("\n".join(self.log.errors) or cause_of(error)) from None


def _with_anchored_origins(options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    anchored = dict(options)
    if isinstance(origin := options.get("distribution"), str):
        anchored["distribution"] = anchored_origin(origin, folder)
    if operator := options.get("operator"):
        anchored["operator"] = _with_anchored_origins(operator, folder)
    return anchored
