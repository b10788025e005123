"""Signatures as cosign makes them and Flux verifies them."""
