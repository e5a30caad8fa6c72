"""Endless training data from motion capture: other bodies, before random cameras, as estimators would see them."""
