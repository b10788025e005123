"""What all steps share: decoding a record, calling a feature, and encoding the result."""

import functools
import gc
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar

import pulumi
from pulumi import dynamic

from flux_components import pulumi_internals
from flux_components.errors import FluxError, OwnershipError, UnreachableError
from flux_components.model.stored import MissingKeyError, NotKnownError, Props, decode, encode, is_known, key_of
from flux_components.run.run import Run
from flux_components.steps.interpreter import check_project

R = TypeVar("R")
T = TypeVar("T")
P = ParamSpec("P")

UNCHECKED = (
    "Refused, since this run leaves out steps that check the component; pass --target with the URN of the whole "
    "component and --target-dependents, and --exclude no part of it"
)
_CREDENTIALS = ("connection", "git_access")
# Lists of what the children show themselves, what only passes between steps, and what the program prints in full.
_BOOKKEEPING = (
    *("objects", "former_objects", "scope", "installer_scope", "irreplaceable", "replaceable", "published_files"),
    *("release", "changes", "notice", "notices"),
)
_RUN = Run(pulumi_internals.engine_of_this_process())


def with_plain_errors(method: Callable[P, T]) -> Callable[P, T]:
    """Our errors are messages for the user. Anything else is a bug, and keeps its traceback."""

    @functools.wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return method(*args, **kwargs)
        except FluxError as error:
            raise pulumi_internals.as_message(error) from None

    return call


class Step(dynamic.ResourceProvider, Generic[R]):
    """`R` is the step's record. The tuples below name its fields.

    What a method leaves as it was is stored as the program gave it. Instances are pickled into the state, so one that
    a resource is given holds nothing.
    """

    serialize_as_secret_always = False
    run: Run = _RUN

    record: type[R]
    outputs: ClassVar[tuple[str, ...]] = ()
    idle_inputs: ClassVar[tuple[str, ...]] = ("connection",)
    """A change in these calls for no work. It must still be stored, or destroy would use an old credential."""
    triggers: ClassVar[tuple[str, ...]] = ()
    """Inputs that `settle` adds when it finds work to do. They are not kept as outputs."""
    bookkeeping: ClassVar[tuple[str, ...]] = ()
    """Inputs whose changes a preview does not print."""
    never_stored: ClassVar[tuple[str, ...]] = ("checks",)
    """Inputs for `settle` alone."""
    assumed_unchanged: ClassVar[tuple[str, ...]] = ("connection",)
    """While a preview does not know one of these, `settle` gets its last value."""

    def __init__(self, run: Run | None = None) -> None:
        if run:
            self.run = run

    def settle(self, old: R | None, new: R) -> R:
        """The inputs to go on with. In a preview they stand for the outputs.

        It is not called while a value is unknown whose field does not admit that.
        """
        return new

    def receipt(self, old: R | None, settled: R) -> Props:
        """What the program is to learn in this run. It is never stored."""
        return {}

    def apply(self, record: R) -> R:
        """Do the step's work, and fill its outputs in."""
        return record

    def observe(self, record: R) -> R:
        """The outputs as they are now. Any other field that it sets makes the next `up` apply the step again."""
        return record

    def undo(self, record: R) -> None:
        """Do the step's work on destroy."""

    def configure(self, req: dynamic.ConfigureRequest) -> None:
        pulumi_internals.serve_steps_side_by_side()
        # What is loaded stays for good. Collecting it all at exit would keep Pulumi waiting.
        gc.freeze()

    def check(self, _olds: Props, news: Props) -> dynamic.CheckResult:
        # A refusal here shows in the preview, and stops even `up --continue-on-error` from deleting.
        try:
            return dynamic.CheckResult(self.checked(_olds, news), [])
        except FluxError as error:
            return dynamic.CheckResult({}, [dynamic.CheckFailure("", str(error))])

    def checked(self, olds: Props, news: Props) -> Props:
        """Raises FluxError for what the step refuses."""
        if news.get(key_of("unchecked")):
            raise OwnershipError(UNCHECKED)
        receipt: Props = {}
        try:
            settled, receipt = self.settle_with_receipt(olds, news)
        except NotKnownError:
            settled = news
        except MissingKeyError:
            # A dependency has failed. Older CLIs check the step all the same, with values missing, and then skip it.
            return olds or _without(news, (*self.never_stored, "receipt"))
        if file := news.get(key_of("receipt")):
            Path(file).write_text(json.dumps(receipt))
        return _without(settled, (*self.never_stored, "receipt"))

    def settle_with_receipt(self, olds: Props, news: Props) -> tuple[Props, Props]:
        last = {key: olds[key] for key in map(key_of, self.assumed_unchanged) if key in olds}
        new = decode(self.record, news | {key: value for key, value in last.items() if not is_known(news.get(key))})
        settled = self.settle(old := self.last_record(olds), new)
        return _updated(news, new, settled), self.receipt(old, settled)

    def last_record(self, olds: Props) -> R | None:
        try:
            return decode(self.record, olds)
        except (MissingKeyError, NotKnownError):
            return None

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        changed = self._changed(_olds, _news)
        # The old resource must get its own delete, with the old connection.
        if "cluster" in changed and is_known(_news.get("cluster")):
            return dynamic.DiffResult(changes=True, replaces=["cluster"])
        if not changed:
            return dynamic.DiffResult(changes=False, replaces=[])
        # Given no property, the CLI prints them all.
        briefest = min(sorted(changed), key=lambda key: len(repr(_olds.get(key)) + repr(_news.get(key))))
        reason = {briefest: kind_of_change(_olds.get(briefest), _news.get(briefest))}
        return pulumi_internals.diff_showing(self.shown(_olds, _news, changed) or reason)

    def shown(self, olds: Props, news: Props, changed: set[str]) -> dict[str, str]:
        """What a preview prints of a change, by property path."""
        keys = changed - {*map(key_of, (*_BOOKKEEPING, *self.bookkeeping))}
        return {key: kind_of_change(olds.get(key), news.get(key)) for key in keys}

    def create(self, props: Props) -> dynamic.CreateResult:
        return dynamic.CreateResult(type(self).__name__.removesuffix("Provider").lower(), self._applied(props))

    def update(self, _id: str, _olds: Props, _news: Props) -> dynamic.UpdateResult:
        if self._changed(_olds, _news) <= {*map(key_of, self.idle_inputs)}:
            return dynamic.UpdateResult(_news | {key: _olds[key] for key in map(key_of, self.outputs) if key in _olds})
        return dynamic.UpdateResult(self._applied(_news))

    @with_plain_errors
    def read(self, id_: str, props: Props) -> dynamic.ReadResult:
        record = decode(self.record, props)
        try:
            return dynamic.ReadResult(id_, _updated(props, record, self.observe(record)))
        except UnreachableError as error:
            # An error would also stop the `up --refresh` that brings a good credential.
            self._warn_once(f"warning: {error} Its state is kept as it was, and was not refreshed.")
            return dynamic.ReadResult(id_, props)

    @with_plain_errors
    def delete(self, _id: str, _props: Props) -> None:
        self.undo(decode(self.record, _props))

    @with_plain_errors
    def _applied(self, props: Props) -> Props:
        record = decode(self.record, props)
        return _without(_updated(props, record, self.apply(record)), self.triggers)

    def _changed(self, olds: Props, news: Props) -> set[str]:
        keys = {*olds, *news} - {*map(key_of, self.outputs), "__provider"}
        return {key for key in keys if olds.get(key) != news.get(key)}

    def _warn_once(self, warning: str) -> None:
        if self.run.memory(_Warnings).setdefault(warning, warning) is warning:
            self.run.report(warning)


class _Warnings(dict[str, str]):
    pass


class StepResource(dynamic.Resource):
    """Credentials are secret even where the user's program does not say so."""

    by_name: ClassVar[dict[str, type["StepResource"]]] = {}
    served_by: ClassVar[pulumi.ProviderResource | None] = None
    """In a plugin, which can have no dynamic resources, the plugin itself."""

    step: ClassVar[type[Step[Any]]]
    step_name: ClassVar[str]
    found: ClassVar[tuple[str, ...]] = ()
    """The fields that the step fills in and the program reads."""
    secret_inputs: ClassVar[tuple[str, ...]] = ()
    secret_outputs: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, module: str = "", name: str = "") -> None:
        super().__init_subclass__(module, name)
        if name:
            cls.by_name[name], cls.step_name = cls, name

    def __init__(self, name: str, props: Props, opts: pulumi.ResourceOptions) -> None:
        secret = [key for key in map(key_of, (*_CREDENTIALS, *self.secret_inputs)) if props.get(key) is not None]
        props = (
            dict.fromkeys(map(key_of, self.found)) | props | {key: pulumi.Output.secret(props[key]) for key in secret}
        )
        secret += map(key_of, self.secret_outputs)
        opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(additional_secret_outputs=secret))
        with pulumi_internals.without_source_position():
            if plugin := StepResource.served_by:
                # So a stack goes on in place when its program is rewritten from Python.
                in_python = pulumi.Alias(type_=f"pulumi-python:dynamic/flux-components:{self.step_name}")
                opts = opts.merge(pulumi.ResourceOptions(provider=plugin, aliases=[in_python]))
                pulumi.CustomResource.__init__(self, f"{plugin.package}:steps:{self.step_name}", name, props, opts)
            else:
                check_project(pulumi.get_root_directory())
                super().__init__(self.step(), name, props, opts)

    def output(self, field: str) -> pulumi.Output[Any]:
        found: pulumi.Output[Any] = getattr(self, key_of(field))
        return found


def kind_of_change(old: object, new: object) -> str:
    return "ADD" if old is None else "DELETE" if new is None else "UPDATE"


def _updated(props: Props, before: Any, after: Any) -> Props:
    old, new = encode(before), encode(after)
    changed = {key: new.get(key) for key in {*old, *new} if old.get(key) != new.get(key)}
    return {key: value for key, value in (props | changed).items() if value is not None}


def _without(props: Props, fields: tuple[str, ...]) -> Props:
    keys = {*map(key_of, fields)}
    return {key: value for key, value in props.items() if key not in keys}
