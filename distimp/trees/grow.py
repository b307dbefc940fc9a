"""The kernel that grows one tree on binned factors.

A node's rows lie together in one of two lists, with their weights and targets. One pass reads
their bins and sums a histogram, and another deals them, without branches, into the other list.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from distimp.jit import kernel
from distimp.trees.bins import MISSING

SAMPLE = np.dtype([("row", "u4"), ("weight", "f4"), ("target", "f4")], align=True)
GROWN = np.dtype(
    [("feature", "i4"), ("bin", "i4"), ("missing_left", "i4"), ("left", "i4")], align=True
)
# Totals are the rows, their weight, and then the weighted target or the weight of each class.
_COUNT, _WEIGHT, _SUMS = 0, 1, 2


class Limits(NamedTuple):
    """When a node may split."""

    max_features: int
    max_depth: int
    min_split: int
    min_leaf: int
    min_leaf_weight: float
    entropy: bool


@kernel
def draw_sample(
    weight: np.ndarray, target: np.ndarray, n_draws: int, state: np.ndarray, sample: np.ndarray
) -> tuple[int, float]:
    """List the rows of a bootstrap (all rows for no draws); returns their number and weight."""
    times = np.zeros(len(weight), np.uint32)
    for _ in range(n_draws):
        times[_below(len(weight), state)] += np.uint32(1)
    size, total = uint64(0), 0.0
    for row in range(len(weight)):
        drawn = weight[row] * np.float32(times[row] if n_draws else np.uint32(1))
        entry = sample[size]
        entry.row, entry.weight, entry.target = row, drawn, target[row]
        size += uint64(drawn > 0)
        total += drawn
    return int(size), total


@kernel
def grow_tree(
    bins: np.ndarray,
    constant: np.ndarray,
    lists: np.ndarray,
    size: int,
    limits: Limits,
    state: np.ndarray,
    nodes: np.ndarray,
    totals: np.ndarray,
    gains: np.ndarray,
) -> int:
    """Grow from the first `size` rows of `lists[0]`, and return the number of nodes.

    Fills `nodes` and their `totals`, and adds each split's fall in impurity to its feature's gain.
    """
    width = totals.shape[1]
    histogram = np.zeros((MISSING + 1, width))
    running = np.empty((width, MISSING + 1))
    occupied, scores = np.empty(MISSING + 1, np.uint8), np.empty(MISSING + 1)
    codes, best_codes = np.empty(size, np.uint8), np.empty(size, np.uint8)
    features = np.arange(len(bins))
    totals[0, :] = size  # the count; the root's other totals are never needed
    pending, n_nodes = [(0, 0, 0)], 1
    while pending:
        at, start, depth = pending.pop()
        node, count = nodes[at], int(totals[at, _COUNT])
        node.left = -1
        if depth >= limits.max_depth or count < limits.min_split:
            continue
        sample = lists[depth % 2, start : start + count]
        if _is_pure(sample):
            continue
        best, varied = -1.0, False
        for drawn in range(len(features)):
            if varied and drawn >= limits.max_features:
                break
            other = drawn + np.int64(_below(len(features) - drawn, state))
            feature = features[other]
            features[other], features[drawn] = features[drawn], feature
            if constant[feature]:
                continue
            # On its own, this loop waits for many cache misses at once.
            column = bins[feature]
            for place in range(count):
                codes[place] = column[sample[place].row]
            _sum_up(sample, codes, histogram)
            n_occupied = _accumulate(histogram, occupied, running)
            varied |= n_occupied > 1
            gain = _improve(
                running, occupied, n_occupied, limits, best, scores, node, totals[n_nodes:]
            )
            if gain > best:
                best, node.feature = gain, feature
                codes, best_codes = best_codes, codes
        if best < 0:
            continue
        n_left = int(totals[n_nodes, _COUNT])
        if depth + 1 < limits.max_depth and max(n_left, count - n_left) >= limits.min_split:
            _deal(sample, best_codes, node, n_left, lists[1 - depth % 2, start:])
        gains[node.feature] += best
        node.left = n_nodes
        pending.append((n_nodes + 1, start + n_left, depth + 1))
        pending.append((n_nodes, start, depth + 1))
        n_nodes += 2
    return n_nodes


@kernel
def _below(bound: int, state: np.ndarray) -> np.uint64:
    """A random whole number below `bound`, by the SplitMix64 generator."""
    state[0] += uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return ((bits >> uint64(32)) * uint64(bound)) >> uint64(32)


@kernel
def _is_pure(sample: np.ndarray) -> bool:
    place = 1
    while place < len(sample) and sample[place].target == sample[0].target:
        place += 1
    return place == len(sample)


@kernel
def _sum_up(sample: np.ndarray, codes: np.ndarray, histogram: np.ndarray) -> None:
    by_class = histogram.shape[1] > _SUMS + 1
    for place in range(len(sample)):
        code, weight, target = codes[place], np.float64(sample[place].weight), sample[place].target
        histogram[code, _COUNT] += 1.0
        histogram[code, _WEIGHT] += weight
        if by_class:
            histogram[code, uint64(_SUMS + np.int32(target))] += weight
        else:
            histogram[code, _SUMS] += weight * target


@kernel
def _accumulate(histogram: np.ndarray, occupied: np.ndarray, running: np.ndarray) -> int:
    """List the bins that hold rows, with running totals over them, and empty the histogram."""
    n_occupied = uint64(0)
    for code in range(MISSING + 1):
        occupied[n_occupied] = code
        n_occupied += uint64(histogram[code, _COUNT] > 0)
    count = weight = total = 0.0
    for place in range(n_occupied):
        line = histogram[occupied[place]]
        count, weight, total = count + line[_COUNT], weight + line[_WEIGHT], total + line[_SUMS]
        line[_COUNT] = line[_WEIGHT] = line[_SUMS] = 0.0
        running[_COUNT, place], running[_WEIGHT, place] = count, weight
        running[_SUMS, place] = total
    for part in range(_SUMS + 1, len(running)):
        total = 0.0
        for place in range(n_occupied):
            total += histogram[occupied[place], part]
            running[part, place], histogram[occupied[place], part] = total, 0.0
    return int(n_occupied)


@kernel
def _improve(
    running: np.ndarray,
    occupied: np.ndarray,
    n_occupied: int,
    limits: Limits,
    best: float,
    scores: np.ndarray,
    node: np.record,
    children: np.ndarray,
) -> float:
    """If a cut gains more than `best`, write it to `node` and its totals to `children`."""
    last = n_occupied - 1
    has_missing = occupied[last] == MISSING
    for missing_left in range(min(1 + has_missing, last)):
        for part in range(len(running) * missing_left):
            missing = running[part, last] - running[part, last - 1]
            for place in range(last - 1):
                running[part, place] += missing
        place, gain = _best_cut(running, last - missing_left, last, limits, scores)
        if gain > best:
            best, above = gain, np.int64(occupied[place + 1])
            for part in range(len(running)):
                children[0, part] = running[part, place]
                children[1, part] = running[part, last] - running[part, place]
            # Cut midway through bins that hold none of the node's rows, as between two values.
            node.bin = MISSING - 1 if above == MISSING else (occupied[place] + above - 1) // 2
            # Where training met no missing value, they will follow the larger side.
            larger = children[0, _COUNT] > children[1, _COUNT]
            node.missing_left = missing_left if has_missing else larger
    return best


@kernel
def _best_cut(
    running: np.ndarray, n_cuts: int, last: int, limits: Limits, scores: np.ndarray
) -> tuple[int, float]:
    """The place and gain of the best cut that the limits allow; the gain is -1 if none is."""
    counts, weights = running[_COUNT], running[_WEIGHT]
    count, weight = counts[last], weights[last]
    for place in range(n_cuts):
        scores[place] = 0.0
    for part in range(_SUMS, len(running)):
        sums, whole = running[part], running[part, last]
        for place in range(n_cuts):
            left, right = weights[place], weight - weights[place]
            if limits.entropy:
                scores[place] += _information(sums[place], left, whole / weight)
                scores[place] += _information(whole - sums[place], right, whole / weight)
            else:
                excess = sums[place] * weight - whole * left
                scores[place] += excess * excess / (left * right * weight)
    least_weight = max(limits.min_leaf_weight, weight * 1e-12)  # any less is lost in rounding
    # Positive floats sort as their bits do, and a maximum of whole numbers needs no branch. The
    # last byte is given over to the place.
    bits, top = scores.view(np.int64), -1
    for place in range(n_cuts):
        allowed = min(counts[place], count - counts[place]) >= limits.min_leaf
        allowed &= min(weights[place], weight - weights[place]) >= least_weight
        top = max(top, (max(bits[place], 0) | 255) - place if allowed else -1)
    place = 255 - (top & 255)
    return place, max(scores[place], 0.0) if top >= 0 else -1.0


@kernel
def _information(class_weight: float, weight: float, share: float) -> float:
    """One class and child's term in the fall of entropy, given the class's share in the parent."""
    return class_weight * np.log(class_weight / (weight * share)) if class_weight > 0 else 0.0


@kernel
def _deal(
    sample: np.ndarray, codes: np.ndarray, node: np.record, n_left: int, dealt: np.ndarray
) -> None:
    """Copy the left child's rows and then the right's, each in order, which helps the cache."""
    shift = np.uint8(node.missing_left)  # wraps the missing bin round to 0
    limit = np.uint8(node.bin + shift)
    left, right = uint64(0), uint64(n_left)
    for place in range(len(sample)):
        goes_right = uint64(np.uint8(codes[place] + shift) > limit)
        source, entry = sample[place], dealt[right if goes_right else left]
        entry.row, entry.weight, entry.target = source.row, source.weight, source.target
        right += goes_right
        left += uint64(1) - goes_right
