"""Figures, the verdict and sheets."""
