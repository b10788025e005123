"""Dynamic resources, each a thin shell over a client.

Stacks store each provider's module path and class name, and its inputs and outputs. All are a storage format.
Every run loads these modules twice, so a feature that few runs need is imported where it is called.
"""
