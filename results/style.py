"""How inputs and skeletons look, alike in the page and in the figure files."""

import itertools

from posecore.skeletons import H36M, H36M_PARENTS
from results.study import StudySummary

# Okabe and Ito's colours, which most colour-blind readers can tell apart, and then others.
_COLOURS = [
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#7b5fd0", "#999933", "#aa4499", "#44aa99", "#cc6677", "#a6761d", "#66a61e"),
]
TONES = {
    **dict.fromkeys(("best", "better", "helps"), "good"),
    **dict.fromkeys(("worse", "hurts"), "bad"),
    **dict.fromkeys(("ruled out", "set aside", "cannot tell", "not judged"), "plain"),
    "contender": "open",
}
"""By finding."""
TONE_COLOURS = {"good": "#00805e", "bad": "#c8500a", "plain": "#6b7480", "open": "#0b62b0"}
RIGHT_COLOUR, LEFT_COLOUR, TRUTH_COLOUR = "#e0412f", "#2a76d8", "#9aa1ab"
BONES = [(joint, parent, joint in H36M.right) for joint, parent in enumerate(H36M_PARENTS) if parent >= 0]
"""Both ends, and whether the bone is on the right side, which is red as in the main paper."""


def input_colours(study: StudySummary) -> dict[str, str]:
    colours = zip(study.inputs, itertools.cycle(_COLOURS))
    return {each.name: TRUTH_COLOUR if each.uses_truth and not each.merged else colour for each, colour in colours}
