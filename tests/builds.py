"""Repositories and Kustomizations for the tests of the forecast's builder."""

import base64

import yaml

from flux_components.forecast.outcomes import Artifact, Variable
from tests import sops_files
from tests.e2e import story

TOP = "app/kustomization.yaml"
SOPS = {"decryption": {"provider": "sops", "secretRef": {"name": "keys"}}}


def config_map(name="settings", **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}, "data": data}


def kustomization(**spec):
    return {
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": "apps", "namespace": "flux-system"},
        "spec": {
            "interval": "10m",
            "prune": True,
            "path": "./app",
            "sourceRef": {"kind": "GitRepository", "name": "apps"},
            **spec,
        },
    }


def artifact(files):
    """Each file is text, or data to write as YAML."""
    texts = {path: text if isinstance(text, str) else yaml.safe_dump(text) for path, text in files.items()}
    return Artifact("main@sha1:0", {path: text.encode() for path, text in texts.items()})


def variables(values, secret=()):
    return {name: Variable(value, name in secret) for name, value in values.items()}


def ways_to_name(address):
    """Every way for a kustomization file to have kustomize load `address`."""

    def plugin(kind, **settings):
        return yaml.safe_dump({"apiVersion": "builtin", "kind": kind, "metadata": {"name": "a"}, **settings})

    lists = ("resources", "bases", "components", "crds", "configurations", "patchesStrategicMerge")
    sources = ({"files": [address]}, {"files": [f"key={address}"]}, {"envs": [address]}, {"env": address})
    target = {"kind": "ConfigMap", "name": "a"}
    return [
        *({key: [address]} for key in (*lists, "generators", "transformers", "validators", "RESOURCES")),
        *({key: [{"path": address}]} for key in ("patches", "replacements")),
        *({key: [{"name": "a", **source}]} for key in ("configMapGenerator", "secretGenerator") for source in sources),
        {"patchesJson6902": [{"path": address, "target": target}]},
        {"openapi": {"path": address}},
        {"patches": [{"PATH": address}]},
        {"patches": [{"patch": "[]", "path": "", "Path": address}]},
        {"resource\N{LATIN SMALL LETTER LONG S}": [address]},
        {"configMapGenerator": [{"name": "a", "file\N{LATIN SMALL LETTER LONG S}": [address]}]},
        {"transformers": [plugin("PatchTransformer", path=address)]},
        {"transformers": [plugin("PatchJson6902Transformer", Path=address, target=target)]},
        {"transformers": [plugin("PatchStrategicMergeTransformer", paths=[address])]},
        {"transformers": [plugin("ReplacementTransformer", replacements=[{"path": address}])]},
        {"transformers": [plugin("ValueAddTransformer", targetFilePath=address)]},
        *({"generators": [plugin("ConfigMapGenerator", **source)]} for source in sources[:3]),
    ]


def encrypted_repository(key):
    values = {"db": {"hosts": [{"name": "a", "ports": [1, 2], "tls": {"on": True}}, ["x"]], "pem": "one\n\ntwo\n"}}
    values |= {"quoted": ["yes", "1.0", "a: b", "", "é <&>", "one\ntwo", "long " * 30 + "line"], "none": None, "no": {}}
    sources = ["a.txt", "a.json", "values.yaml=../a.yaml"]
    return {
        TOP: {
            "resources": ["secret.yaml", "plain.yaml", "inner.yaml"],
            "patches": [{"path": "patch.yaml"}],
            "secretGenerator": [{"name": "made", "namespace": "default", "envs": ["a.env"], "files": sources}],
        },
        "app/secret.yaml": sops_files.encrypted_yaml(story.secret("whole", "default", token="pa55-${v}"), key),
        "app/plain.yaml": config_map(open="shown"),
        "app/patch.yaml": sops_files.encrypted_yaml(config_map(hidden="pa55-patch"), key, regex=None),
        "app/inner.yaml": story.manifest(
            "v1", "Secret", "inner", "default", data={"a": encoded(sops_files.encrypted_binary("pa55-inner", key))}
        ),
        "app/a.env": sops_files.encrypted_dotenv({"A": "pa55-env", "B": "one\ntwo"}, key),
        "app/a.txt": sops_files.encrypted_binary("pa55-file\n", key),
        "app/a.json": sops_files.encrypted_json(values, key),
        "a.yaml": sops_files.encrypted_yaml(values, key, regex=None),
    }


def encoded(text):
    return base64.b64encode(text.encode()).decode()
