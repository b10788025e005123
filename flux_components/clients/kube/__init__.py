"""I/O with a Kubernetes API server."""
