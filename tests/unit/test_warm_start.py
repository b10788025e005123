"""What is kept between runs to start sooner must never change a result."""

import os
import subprocess
import sys

import pytest

from flux_components import bounded_yaml
from flux_components.releases import conversions
from flux_components.render import text

IMPORT = """
import dataclasses, gc, sys
compiled, thresholds = [], gc.get_threshold()
sys.addaudithook(lambda event, given: event == "compile" and compiled.append(str(given[0])))
from flux_components import Image
assert gc.get_threshold() == thresholds and "exec" not in vars(dataclasses)
assert Image("a", new_tag="1") == dataclasses.replace(Image("a", new_tag="2"), new_tag="1") != Image("b", new_tag="1")
print(sum("__create_fn__" in source for source in compiled))
"""


def crd(description):
    return {"kind": "CustomResourceDefinition", "spec": {"description": description, "enum": ["no", "1e3", 1, True]}}


def test_a_second_import_compiles_no_dataclass_and_a_damaged_file_is_made_anew(tmp_path):
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(tmp_path), "PYTHONDONTWRITEBYTECODE": ""}

    def methods_compiled():
        return int(subprocess.check_output([sys.executable, "-c", IMPORT], env=environment, timeout=120))

    assert methods_compiled() > 0
    assert methods_compiled() == 0
    (file,) = tmp_path.rglob("*.dataclasses")
    file.write_bytes(file.read_bytes()[:1000])
    assert methods_compiled() > 0
    assert methods_compiled() == 0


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
