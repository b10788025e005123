"""Finds, checks and caches the manifests of Flux and Flux Operator."""
