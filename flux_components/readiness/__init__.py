"""Whether Flux is ready, waiting or failed, and why."""
