"""Clusters, trees and orders by their own methods, which need none of their rows.

`decomposition` sets them apart from the other rules. Best answers (`relaxation`), rankings and sums
are built on that.
"""
