"""Dynamic resources, each a thin shell over a client.

Stacks store each provider's module path and class name, and its inputs and outputs. All are a storage format.
"""

from flux_components.clients import imports

if imports.IS_STEPS_PROCESS:
    # A run's first step, which brings in most of what the others need.
    imports.load("flux_components.steps.claim")
