"""Studies made of many simulations: sweeps, crossovers and plans."""
