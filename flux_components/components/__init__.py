"""The components. Each reads as the list of its children, which `children/` makes."""
