"""What Flux will create, change and prune because of a run, and whether the run may go on."""
