"""Refuses a credential that Flux could not use, before it replaces a Secret that works.

Each check returns the value that it was given, so that a late one cannot reach a Secret unchecked. Whatever cannot be
judged here passes. A credential that only pushes is not Flux's, and is not checked here.
"""
