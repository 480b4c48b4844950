"""Figures, returned and not shown. matplotlib is slow to import, so it is loaded on first use."""

from pystanslab.display.plots.assessments import calibration, predictive, sensitivity
from pystanslab.display.plots.chains import DIAGNOSTICS, diagnostics
from pystanslab.display.plots.evidence import hypotheses, spike_and_slab

__all__ = [
    "DIAGNOSTICS",
    "calibration",
    "diagnostics",
    "hypotheses",
    "predictive",
    "sensitivity",
    "spike_and_slab",
]
