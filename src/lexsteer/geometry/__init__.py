"""Shapes and robot bodies."""
