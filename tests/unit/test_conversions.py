"""The YAML that is kept between runs must never change a result."""

import pytest

from flux_components import bounded_yaml
from flux_components.releases import conversions
from flux_components.render import text


def crd(description):
    return {"kind": "CustomResourceDefinition", "spec": {"description": description, "enum": ["no", "1e3", 1, True]}}


def test_yaml_is_converted_once_for_each_content(monkeypatch):
    objects = [crd("ü\nb"), crd("other")]
    written = text.to_yaml(objects)
    assert (conversions.to_yaml(objects), conversions.load(written)) == (written, objects)
    conversions.load(written)[0]["spec"].clear()

    monkeypatch.setattr(text, "to_yaml", lambda _: "written anew")
    monkeypatch.setattr(bounded_yaml, "load", lambda _: ["read anew"])
    assert (conversions.to_yaml(objects), conversions.load(written)) == (written, objects)
    assert (conversions.to_yaml([crd("edited")]), conversions.load(f"{written}\n")) == ("written anew", ["read anew"])

    monkeypatch.setattr(conversions, "_converters", lambda: "another release of this package")
    assert (conversions.to_yaml(objects[:1]), conversions.load(written)) == ("written anew", ["read anew"])


def test_bad_yaml_is_refused_every_time():
    for _ in range(2):
        with pytest.raises(bounded_yaml.YamlError, match="is not valid YAML"):
            conversions.load("a: [")
