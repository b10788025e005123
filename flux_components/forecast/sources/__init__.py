"""Turns a Flux source into the artifact that source-controller would store."""
