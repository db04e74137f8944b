"""Robots' bodies: from collision geometry to the spheres that cover it."""
