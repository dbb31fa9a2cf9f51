"""The paper's signals: lengths, uncertainty, and attention at the seven positions."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from blink.generation.schema import POSITIONS
from blink.signals.ratio import Floats, equal_parts, span_mean
from blink.signals.schema import DENSE

if TYPE_CHECKING:
    from blink.trace import Trace


def evidence_mass(maps: NDArray, evidence: NDArray[np.bool_]) -> Floats:
    """Eq. 5: A_bbox for each of the (maps, visual tokens)."""
    return maps[:, evidence].sum(axis=1, dtype=np.float64)


def thinking_auc(at_positions: Floats) -> float:
    """Eq. 7: the trapezoid area under the five reasoning positions, one unit apart."""
    return float(np.trapezoid(at_positions[:5]))


def rvar(a_bbox: Floats, v: Floats) -> Floats:
    """Eq. 10: the part of the visual attention that falls on the evidence."""
    return np.divide(a_bbox, v, out=np.full(len(v), np.nan), where=v > 0)


def reengagement(v: Floats) -> float:
    """Eq. 11: how far V recovers from the end of the reasoning to the start of the answer."""
    return float(v[POSITIONS.index("ans_start")] - v[POSITIONS.index("end_think")])


def lengths(trace: Trace) -> dict[str, float]:
    boxed = trace.boxes and trace.attention.rects is not None
    return {
        "length": len(trace.v),
        "reasoning_length": len(trace.v[trace.reasoning_span]),
        "answer_length": len(trace.v[trace.answer_span]),
        "prompt_length": trace.attention.prompt_length,
        "visual_tokens": len(trace.evidence),
        "evidence_tokens": int(trace.evidence.sum()) if boxed else np.nan,
    }


def uncertainty(trace: Trace) -> dict[str, float]:
    return {
        "h_full": span_mean(trace.entropy),
        "h_ans": span_mean(trace.entropy[trace.answer_span]),
        "h_max": float(np.fmax.reduce(trace.entropy, initial=np.nan)),
        "perplexity": np.exp(-span_mean(trace.logprob)),
        "margin": span_mean(trace.response.margin),
    }


def at_positions(trace: Trace) -> dict[str, float]:
    positions = trace.spans.positions
    exists = positions >= 0
    v, a_bbox = np.full((2, len(POSITIONS)), np.nan)
    v[exists] = trace.v[positions[exists]]
    if trace.evidence.any():
        a_bbox[exists] = evidence_mass(trace.attention.position_maps, trace.evidence)[exists]
    return {
        **{
            f"{name}_{position}": value
            for name, values in {"v": v, "a_bbox": a_bbox, "rvar": rvar(a_bbox, v)}.items()
            for position, value in zip(POSITIONS, values, strict=True)
        },
        "v_thinking_auc": thinking_auc(v),
        "a_bbox_thinking_auc": thinking_auc(a_bbox),
        "v_reengagement": reengagement(v),
    }


def over_reasoning(trace: Trace) -> dict[str, float]:
    """V at every reasoning token, where Eq. 7 looks at five."""
    dense = trace.measures["v"].over(equal_parts(trace.reasoning_span, len(DENSE)))
    return {"v_thinking_mean": dense.mean(), **dict(zip(DENSE, dense, strict=True))}
