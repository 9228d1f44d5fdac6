"""The engine. Every function is plain Python that Numba can also compile, and none allocates."""
