"""Ways to read a CRD."""

from flux_components.model.objects import Object


def version_names(crd: Object) -> list[str]:
    return [version["name"] for version in crd["spec"]["versions"]]


def storage_version(crd: Object) -> str:
    return str(next(version["name"] for version in crd["spec"]["versions"] if version["storage"]))


def stored_fields(crd: Object) -> Object:
    """The schemas of the fields of `spec`, in the version that is stored."""
    stored: Object = next((version for version in crd["spec"]["versions"] if version.get("storage")), {})
    schema = stored.get("schema", {}).get("openAPIV3Schema", {})
    return dict(schema.get("properties", {}).get("spec", {}).get("properties", {}))


def kind_of(crd: Object) -> str:
    return str(crd["spec"]["names"]["kind"])
