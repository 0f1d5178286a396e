"""Preparing padded arrays, so that many instances share one grounding and one circuit.

An instance is a row of cells, one for each atom that its arrays can hold (`layout`, `cells`).
Instances that differ only in which cells are absent or true share a `template` (see `padding`).
The `planner` finds the templates of a batch, and the engine's `cache` keeps them. Separate
instances can be made into such a batch too (`stack`).
"""
