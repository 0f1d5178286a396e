"""Manifests, and the cached stages that turn one into results."""
