"""The forms that Python callers give, to and from the engine's.

A `batch` is checked and `packed` into cells. `questions` and `training` turn the engine's results
into arrays, and `autograd` makes them part of torch's graph.
"""
