"""Makes the children of a component, with their order and their resource options."""
