import json
import tempfile

import pytest
import yaml

from flux_components.clients.kube.kubeconfig_copies import remove_marked, with_mark

DOCUMENT = {"kind": "Config", "users": [{"name": "0123", "user": {"token": "1e3 é"}}], "extensions": None}


@pytest.mark.parametrize("text", [json.dumps(DOCUMENT), yaml.safe_dump(DOCUMENT).replace("\n", "\r\n")])
def test_only_the_copies_of_our_own_providers_go(tmp_path, monkeypatch, text):
    marked = with_mark(text)
    assert yaml.safe_load(marked) | {"extensions": None} == DOCUMENT
    for name, content in {"kubeconfig1": marked, "kubeconfig2": text, "kubeconfig.yaml": marked}.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    remove_marked()
    assert sorted(file.name for file in tmp_path.glob("kube*")) == ["kubeconfig.yaml", "kubeconfig2"]


@pytest.mark.parametrize("given", ["~/.kube/config", "{ not: [yaml", "just\ntext"])
def test_a_path_and_what_is_no_kubeconfig_stay_as_they_are(given):
    assert with_mark(given) == given
