"""Grounded instances as files for other programs."""
