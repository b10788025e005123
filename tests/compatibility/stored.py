"""What a deployment has stored in its stacks, the clusters, Git and the registry, as a record."""

import base64
import hashlib
import json
import pickletools
import re
from collections import defaultdict

from tests.e2e.artifacts import flux_pull, run_tool
from tests.e2e.story import FLUX_KINDS

STEP_TYPE = "pulumi-python:dynamic/flux-components:"
MARKED_KINDS = ("Namespace", "CustomResourceDefinition", "Deployment", "Secret", "FluxInstance", *FLUX_KINDS)
OWNER = "flux-components/owner"
# Any other key is data, such as an object's name.
_FIELD = re.compile(r"[a-z][A-Za-z_]*")


def stored_by(deployment, world):
    record = defaultdict(set)
    for resource in deployment.resources():
        _note_resource(record, _revealed(resource))
    for name, cluster in world.clusters.items():
        _note_marks(record, name, cluster)
    if any(key.endswith("FluxBootstrapOci") for key in record):
        _note_published(record, world)
    return record


def _note_resource(record, resource):
    parents, _, name = resource["urn"].rpartition("::")
    kind, outputs = resource["type"], resource.get("outputs", {})
    # A default provider's name holds the version of its SDK.
    if not (kind.startswith("pulumi:providers:") and name.startswith("default")):
        record[parents].add(name)
    if kind.startswith(STEP_TYPE):
        step = f"step {kind.removeprefix(STEP_TYPE)}"
        record[f"{step} provider"].add(_pickled_class(outputs["__provider"]))
        record[f"{step} inputs"].update(_keys(resource["inputs"]))
        record[f"{step} outputs"].update(_keys(outputs))
    elif not resource.get("custom"):
        record[f"outputs of {kind.rpartition(':')[2]}"].update(outputs)
    if kind == "flux-components:index:OciArtifact":
        record["digest of the folder"].add(outputs["digest"])


def _note_marks(record, name, cluster):
    for metadata in (item["metadata"] for kind in MARKED_KINDS for item in cluster.list(kind)):
        if OWNER in (annotations := metadata.get("annotations", {})):
            # That one is there only if Flux was slow enough to be asked. The tests of pausing hold its name.
            managers = {entry["manager"] for entry in metadata["managedFields"]} - {"flux-components-steps"}
            record[f"cluster {name} owners"].add(annotations[OWNER])
            record[f"cluster {name} marks"].update(key for key in annotations if key.startswith("flux-components/"))
            record[f"cluster {name} managers"].update(one for one in managers if one.startswith("flux-components"))


def _note_published(record, world):
    root = f"{world.registry.open_address}/root"
    in_git = {path: text for path, text in world.git.files().items() if path.startswith("clusters/")}
    record["files in Git"].update(in_git)
    # A state's hash comes from a random id.
    lines = re.findall(r"^# Written by .*", "".join(in_git.values()), re.MULTILINE)
    record["writers in Git"].update(re.sub(r"(?<=the state )\w+", "<state>", line) for line in lines)
    writers = re.findall(r"the stack (\w+)", " ".join(lines))
    of_writers = {f"owner-{hashlib.sha256(f'prod {writer}'.encode()).hexdigest()[:16]}" for writer in writers}
    record["files in the root artifact"].update(flux_pull(world.folder, f"{root}:prod"))
    # The root names the sandbox's ports, so its digest differs from run to run.
    digest = run_tool(world.folder, "crane", "digest", f"{root}:prod").strip().removeprefix("sha256:")
    for tag in run_tool(world.folder, "crane", "ls", root).split():
        tag = "owner-<state>" if tag.startswith("owner-") and tag not in of_writers else tag
        record["tags of the root artifact"].add(tag.replace(digest, "<digest>").replace(digest[:16], "<digest>"))


def _revealed(value):
    if isinstance(value, dict) and "plaintext" in value:
        return _revealed(json.loads(value["plaintext"]))
    if isinstance(value, dict):
        return {key: _revealed(inner) for key, inner in value.items()}
    return [*map(_revealed, value)] if isinstance(value, list) else value


def _keys(value, prefix=""):
    for key, inner in value.items():
        if _FIELD.fullmatch(key):
            yield prefix + key
            if isinstance(inner, dict):
                yield from _keys(inner, f"{prefix}{key}.")


def _pickled_class(text):
    module, name, *_ = (word for _, word, _ in pickletools.genops(base64.b64decode(text)) if isinstance(word, str))
    return f"{module}:{name}"
