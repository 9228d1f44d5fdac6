"""Chips, links and switches."""

from google_mini.topology.network import Network
from google_mini.topology.torus import AXES, Coord, Link, Torus3D

__all__ = ["AXES", "Coord", "Link", "Network", "Torus3D"]
