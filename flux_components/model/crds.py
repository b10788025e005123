"""Ways to read a CRD."""

from flux_components.model.objects import Object


def version_names(crd: Object) -> list[str]:
    return [version["name"] for version in crd["spec"]["versions"]]


def storage_version(crd: Object) -> str:
    return str(next(version["name"] for version in crd["spec"]["versions"] if version["storage"]))


def kind_of(crd: Object) -> str:
    return str(crd["spec"]["names"]["kind"])
