"""One published figure beside our prediction of it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """`tolerance` is relative to `published`. `miss` explains a row that is known to fall outside it."""

    name: str
    published: float
    predicted: float
    unit: str
    """"s", "B/s", "share", "×", or a plain noun for a count."""
    tolerance: float
    source: str
    calibrated: bool = False
    miss: str = ""

    @property
    def error(self) -> float:
        return self.predicted / self.published - 1

    @property
    def within_tolerance(self) -> bool:
        return abs(self.error) <= self.tolerance + 1e-12
