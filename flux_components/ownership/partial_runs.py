"""What users are told when one of Pulumi's flags reaches only part of a component."""

from flux_components.errors import OwnershipError
from flux_components.model.interlock import IRREPLACEABLE_KINDS


def refusal_to_replace() -> OwnershipError:
    return OwnershipError(
        f"A {', '.join(IRREPLACEABLE_KINDS[:-1])} or {IRREPLACEABLE_KINDS[-1]} of this component cannot be replaced: "
        "deleting it would take other objects along, or cut Flux off. Nothing was deleted.\n"
        "Leave it out of --replace, or run `pulumi state untaint`. `pulumi up --refresh` repairs it in place.\n"
        "If only its provider changed, run `pulumi state delete --target-dependents` on it, and then `pulumi up`."
    )


def refusal_to_destroy_part(owner: str) -> OwnershipError:
    return OwnershipError(
        "This run would delete only part of the component, without its checks and in no safe order. It was stopped.\n"
        "Run `pulumi up`, with retain=[...] for the parts that must stay. Then destroy with no --exclude, or just this "
        f"component with --target '{owner.partition('/')[2]}' --target-dependents."
    )
