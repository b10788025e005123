"""A stand-in for Flux 2.10.0, whose manifests the tests do not have: 2.9.4 with what 2.10 is known to change.

The changes are those that helm-controller 1.7.3 and notification-controller 1.10.2 show or announce. The CRDs of the
other controllers stay those of 2.9.4, and their image tags are a guess.
"""

import copy
import re

import yaml

VERSION, BASE = "2.10.0", "2.9.4"
TAGS = {"helm-controller": "v1.7.3", "notification-controller": "v1.10.2"}
DROPPED_FROM_V1 = {"Alert": ("summary",), "Provider": ("interval", "proxy")}
NEW_PROVIDERS = ("zoom", "incident.io", "mastodon")


def write(base, folder):
    files = {file.name: list(yaml.load_all(file.read_text(), yaml.CSafeLoader)) for file in base.glob("*.yaml")}
    objects = [item for items in files.values() for item in items]
    crds = {item["spec"]["names"]["kind"]: item for item in objects if item["kind"] == "CustomResourceDefinition"}
    for kind, dropped in DROPPED_FROM_V1.items():
        promote_to_v1(crds[kind], dropped)
    spec_schema(crds["Provider"])["properties"]["type"]["enum"] += NEW_PROVIDERS
    add_oci_chart_template(spec_schema(crds["HelmRelease"]), spec_schema(crds["OCIRepository"]))
    for item in objects:
        if item["kind"] == "ClusterRole":
            item["rules"] = [rule for rule in item["rules"] if rule.get("resources") != ["serviceaccounts/token"]]
        if item["kind"] == "Deployment":
            (container,) = item["spec"]["template"]["spec"]["containers"]
            image, tag = container["image"].split(":")
            container["image"] = f"{image}:{TAGS.get(item['metadata']['name']) or next_minor(tag)}"
    folder.mkdir(parents=True)
    for name, items in files.items():
        text = yaml.dump_all(items, Dumper=yaml.CSafeDumper)
        (folder / name).write_text(f"# A stand-in for Flux {VERSION}, derived from {BASE} for tests.\n{text}")


def promote_to_v1(crd, dropped):
    (beta,) = crd["spec"]["versions"]
    crd["spec"]["versions"] = [copy.deepcopy(beta) | {"name": "v1"}, beta | {"storage": False, "deprecated": True}]
    for field in dropped:
        del spec_schema(crd)["properties"][field]


def add_oci_chart_template(helm_release, oci_repository):
    chart = helm_release["properties"]["chart"]["properties"]
    chart["kind"] = {"type": "string", "enum": ["HelmChart", "OCIRepository"]}
    del chart["spec"]["required"]
    chart["spec"]["properties"] = copy.deepcopy(oci_repository["properties"]) | chart["spec"]["properties"]
    for field in chart["spec"]["properties"].values():
        field.pop("default", None)


def spec_schema(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]


def next_minor(tag):
    major, minor = re.match(r"(v\d+)\.(\d+)", tag).groups()
    return f"{major}.{int(minor) + 1}.0"
