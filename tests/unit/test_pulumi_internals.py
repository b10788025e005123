"""The private parts of Pulumi's SDK are where we take them to be. Steps are served by the SDK's own process here."""

import ast
import contextlib
import os
import signal
import subprocess
import sys

import grpc
import pulumi
import pytest
from google.protobuf.struct_pb2 import Struct
from pulumi.dynamic.dynamic import serialize_provider
from pulumi.runtime.proto import provider_pb2, provider_pb2_grpc
from pulumi.runtime.settings import SETTINGS

from flux_components import FluxInstall, FluxSync, GitSource, pulumi_internals, testing
from tests.sandbox import wait_until
from tests.sandbox.cache import CHECKOUT

PROBE = """
import sys, threading
from dataclasses import dataclass
from flux_components import FluxError, pulumi_internals
from flux_components.model.objects import namespace_ref
from flux_components.steps.step import Step

meeting = threading.Barrier(12)

@dataclass(frozen=True)
class Record:
    task: str
    answer: str | None = None

class Probe(Step):
    record = Record

    def settle(self, old, new):
        if new.task == "declare":
            self.run.declarations.declare("uid", "us", [namespace_ref("shop")])
        return Record(new.task, pulumi_internals.seed_of_this_check().hex())

    def apply(self, record):
        if record.task == "meet":
            meeting.wait(30)
        if record.task == "refuse":
            raise FluxError("refused")
        if record.task == "ask":
            return Record(record.task, " ".join(map(str, self.run.declarations.in_use("uid").owned)))
        return Record(record.task, str(1 / (record.task != "crash")) + str(getattr(sys, "tracebacklimit", "")))
"""


@pytest.fixture
def serve(tmp_path, monkeypatch):
    (tmp_path / "probe.py").write_text(PROBE)
    monkeypatch.syspath_prepend(tmp_path)
    with pulumi_internals.undoing_what_a_program_leaves():
        provider = serialize_provider(__import__("probe").Probe())
    environment = os.environ | {"PYTHONPATH": f"{CHECKOUT}{os.pathsep}{tmp_path}", "TMPDIR": str(tmp_path)}

    def start(engine="127.0.0.1:1"):
        # Through a shell that stays, as the CLI starts it.
        command = ["sh", "-c", '"$0" -u -m pulumi.dynamic "$@"; exit', sys.executable, engine]
        process = running.enter_context(
            subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, process_group=0)
        )
        running.callback(os.killpg, process.pid, signal.SIGKILL)
        stub = provider_pb2_grpc.ResourceProviderStub(
            running.enter_context(grpc.insecure_channel(f"127.0.0.1:{int(process.stdout.readline())}"))
        )

        def call(method, task):
            props = Struct()
            props.update({"__provider": provider, "task": task})
            requests = {
                "Check": provider_pb2.CheckRequest(news=props, randomSeed=b"\1\2"),
                "Diff": provider_pb2.DiffRequest(olds=Struct(), news=props),
                "Create": provider_pb2.CreateRequest(properties=props),
            }
            return getattr(stub, method).future(requests[method], timeout=60)

        return call

    with contextlib.ExitStack() as running:
        yield start


def test_steps_run_side_by_side_with_the_engines_seed_and_fail_with_plain_messages(serve):
    call = serve()
    assert call("Check", "any").result().inputs["answer"] == "0102"
    assert [one.exception() for one in [call("Create", "meet") for _ in range(12)]] == [None] * 12
    assert call("Create", "refuse").exception().details().strip() == "flux_components.errors.FluxError: refused"
    wait_until(lambda: call("Create", "look").result().properties["answer"] == "1.0", 10, "the limit to be lifted")
    assert "Traceback" in call("Create", "crash").exception().details()


def test_a_step_tells_the_cli_which_properties_to_print(serve):
    found = serve()("Diff", "any").result()
    assert (found.changes, found.hasDetailedDiff, [*found.replaces]) == (found.DIFF_SOME, True, [])
    assert {path: one.kind for path, one in found.detailedDiff.items()} == {"task": provider_pb2.PropertyDiff.ADD}


def test_every_process_of_a_run_knows_its_declarations_and_none_of_another_run(serve):
    first, restarted, of_a_destroy = serve(), serve(), serve("127.0.0.1:2")
    first("Check", "declare").result()
    answers = [call("Create", "ask").result().properties["answer"] for call in (first, restarted, of_a_destroy)]
    assert answers == ["Namespace shop", "Namespace shop", ""]


def test_a_component_tells_its_aliases_and_protection_and_its_childrens_options_can_be_set_late():
    seen = {}

    def program():
        options = pulumi.ResourceOptions(protect=True, aliases=[pulumi.Alias(name="old")])
        component = pulumi.ComponentResource("test:index:Parent", "new", None, options)
        seen["protected"] = pulumi_internals.is_protected(component)
        pulumi_internals.aliases_of(component)[0].apply(lambda urn: seen.update(alias=urn.rpartition("::")[2]))

        def last(args):
            seen["options"] = pulumi_internals.editable_options(args.opts)
            return pulumi.ResourceTransformationResult(args.props, seen["options"])

        pulumi_internals.transform_children(component, last=[last])
        pulumi.CustomResource("test:index:Child", "child", {}, pulumi.ResourceOptions(parent=component))
        seen.pop("options").retain_on_delete = True

    assert testing.run(program).resource("test:index:Child", "child").retained
    assert seen == {"protected": True, "alias": "old"}


def test_no_other_module_reaches_into_the_sdk():
    private = {"_aliases", "_protect", "_transformations", "_childResources", "_servicers", "_callbacks", "_utils"}
    for file in CHECKOUT.glob("flux_components/**/*.py"):
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
        names = {node.attr for node in nodes if isinstance(node, ast.Attribute)} & private
        modules = [
            node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("pulumi")
        ]
        if file.name != "pulumi_internals.py":
            assert (names, [name for name in modules if "._" in name]) == (set(), []), file


def test_the_sdk_waits_for_the_outputs_of_a_component_as_for_one_and_still_sees_each_fail():
    pending = []

    def syncs():
        install, source = FluxInstall("flux", version="2.8.8"), GitSource("https://git.example.test/apps")
        for number in range(3):
            FluxSync(f"app{number}", install=install, source=source)
            pending.append(sum(not one.done() for one in SETTINGS.outputs))

    def failing():
        end = pulumi_internals.begin_outputs()
        pulumi.Output.from_input(0).apply(lambda zero: 1 / zero)
        end()

    testing.run(syncs)
    assert pending[2] - pending[1] < 10
    with pytest.raises(ZeroDivisionError):
        testing.run(failing)
