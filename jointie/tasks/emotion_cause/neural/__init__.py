"""The networks. Everything here imports torch, so the scorers import it only when they run."""
