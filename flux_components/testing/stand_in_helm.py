"""What Helm and helm-controller would report. No chart is fetched or rendered."""

from collections.abc import Callable

from flux_components.model.objects import source_of
from flux_components.model.stored import Props

_UNREAD = "0.0.0-stand-in"
"""For a version that only the chart itself could tell."""


def version_of_prerequisite(chart: Props) -> str:
    return _UNREAD if chart["version"].startswith("sha256:") else str(chart["version"])


def version_of_release(release: Props, manifest_of: Callable[[str], Props]) -> str:
    """A range stands for the version that it would select."""
    source = source_of(release)
    ref = manifest_of(source.stored).get("spec", {}).get("ref", {}) if source.kind == "OCIRepository" else {}
    template = release["spec"].get("chart", {}).get("spec", {})
    return str(template.get("version") or ref.get("tag") or ref.get("semver") or _UNREAD)
