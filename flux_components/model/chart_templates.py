"""The source that helm-controller makes from a HelmRelease's chart template."""

from flux_components.model.objects import SOURCE_API, Object, Ref


def templated_source(helm_release: Object) -> Ref | None:
    """As the controller has recorded it. It names the kind only for an OCIRepository, which it makes from Flux 2.10."""
    match helm_release.get("status", {}).get("helmChart", "").split("/"):
        case [namespace, name]:
            return Ref(SOURCE_API, "HelmChart", namespace, name)
        case ["HelmChart" | "OCIRepository" as kind, namespace, name]:
            return Ref(SOURCE_API, kind, namespace, name)
    return None
