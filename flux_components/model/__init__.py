"""Objects, marks and the steps' records. No other package knows a stored key or the name of a mark."""
