"""Markov chain samplers and their diagnostics."""
