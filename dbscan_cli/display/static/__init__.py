"""Pictures as PNG, SVG or PDF, drawn by matplotlib."""

import logging

# Otherwise matplotlib logs a missing home folder, and that it is building its font cache.
logging.getLogger("matplotlib").setLevel(logging.ERROR)

import matplotlib  # noqa: E402

matplotlib.rcParams.update(
    {
        "text.parse_math": False,
        "svg.fonttype": "none",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,  # show full coordinates, with no offset
        "axes.formatter.limits": (-5, 8),
        "figure.dpi": 130,
        "figure.constrained_layout.h_pad": 0.07,
        "figure.constrained_layout.w_pad": 0.1,
    }
)
