"""The components' arguments as data: stack configuration, and the same part of a fleet file."""

from flux_components.config.program import run_stack

__all__ = ["run_stack"]
