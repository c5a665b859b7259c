"""Densities, priors and simulators."""
