"""Vectorized, metric-independent algorithms on NumPy arrays that contain many groups."""
