"""The components' arguments as data: stack configuration, and the same part of a fleet file."""

# The components load fastest through it.
from flux_components import public  # noqa: F401
from flux_components.config.program import run_stack

__all__ = ["run_stack"]
