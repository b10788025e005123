"""Stands in a fleet's project as `pip.py`, and answers `python -m pip list --format json`.

Pulumi asks that before each stack's run, to learn which plugins to fetch. pip itself takes half a second to load, and
the environments of pipx and uv do not have it.
"""

import importlib.metadata
import json
import sys

if __name__ == "__main__":
    if sys.argv[1:2] != ["list"]:
        sys.exit("This stand-in for pip only lists packages.")
    found: dict[str, dict[str, str]] = {}
    for package in importlib.metadata.distributions():
        # An install that was cut short leaves a folder with no name in it.
        fields = package.metadata.json if package.read_text("METADATA") or package.read_text("PKG-INFO") else {}
        if "name" in fields and "version" in fields:
            name = str(fields["name"])
            entry = {"name": name, "version": str(fields["version"]), "location": str(package.locate_file(""))}
            # As for imports, the first on the path hides the others.
            found.setdefault(name.lower().replace("_", "-"), entry)
    json.dump([*found.values()], sys.stdout)
