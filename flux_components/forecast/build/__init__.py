"""Builds one Kustomization as kustomize-controller does."""
