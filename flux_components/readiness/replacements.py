"""What the step that replaces an object tells the steps that wait."""


class Replacements(set[str]):
    """The UIDs of the clusters in which this run deletes one of our objects and makes it anew. Use `Run.memory`."""
