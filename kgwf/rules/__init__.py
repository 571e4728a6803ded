"""Ripple-down rules, which choose worklets and handle exceptions."""
