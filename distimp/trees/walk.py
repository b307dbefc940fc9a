"""The kernel that predicts once, and then walks again only what a swap changes.

Each row walks down each tree. Wherever its replacement value would go the other way, the walk
leaves a fork. Swapping a slot can change the row's leaf only from that slot's first fork, so only
those forks are walked on, and the change of leaf value goes to (slot, row).

Mispredicted branches would dominate, so walks advance together, a level at a time, and lists
grow by adding a truth value to their length. Indices are unsigned, which spares numba's test for
negative ones.
"""

import numpy as np
from numpy import uint32, uint64

from distimp.jit import kernel

# A row goes to the second child if its key less `shift` exceeds `limit`. A missing value has key 0,
# so a shift of 1 wraps it round to that side. A child is a node, or LEAF plus the number of a leaf.
NODE = np.dtype(
    [("column", "u2"), ("shift", "u2"), ("limit", "u4"), ("children", "u4", 2)], align=True
)
LEAF = uint32(1 << 31)
# What a column reads: a feature, with the values between two keys counted as missing, or looked up
# in a line of the category tables.
COLUMN = np.dtype(
    [("feature", "i4"), ("table", "i4"), ("blank_from", "u4"), ("blank_to", "u4")], align=True
)
_FORK = np.dtype(
    [
        ("start", "u4"),  # the child to which the replacement leads
        ("node", "u4"),
        ("slot", "u4"),
        ("column", "u2"),
        ("row", "u1"),
        ("unsettled", "u1"),  # 0 once `node` is known to be the leaf for its single feature too
    ],
    align=True,
)
# Rows that pass through all the trees together. Their keys and one tree should fit the second-level
# cache; it is not a power of two, or all columns would compete for the same cache sets. A
# fork keeps its row in one byte.
BLOCK = 168


@kernel
def key_of(value: np.float32) -> np.uint32:
    """A whole number that sorts as `value` does, with no gaps, and is 0 for NaN."""
    bits = np.float32(value).view(uint32)
    size = uint32(bits & 0x7FFFFFFF)
    key = uint32(0x80000000 - size) if value < 0 else uint32(0x80000000 + size)
    return key if value == value else uint32(0)


@kernel
def sum_leaves(
    nodes: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    outputs: np.ndarray,
    depth: int,
    columns: np.ndarray,
    tables: np.ndarray,
    X: np.ndarray,
    Z: np.ndarray,
    slots: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill `sums` (outputs, 1 + slots, rows) with the sum over trees of the leaves reached.

    `slots` (partitions, columns) counts from 1, as `sums` does, with 0 for never swapped.
    """
    n_outputs, n_sums, n_rows = sums.shape
    keys = np.empty(len(columns) * 2 * BLOCK, uint32)
    changes = np.empty((n_outputs, n_sums, BLOCK))
    taken = np.zeros((n_sums, BLOCK), np.bool_)
    taken[0] = True  # so that no fork is chosen for what is never swapped
    leaves = np.empty(BLOCK, uint32)
    most_forks = BLOCK * (depth + 1)
    forks = np.empty(most_forks, _FORK)
    firsts, walking = np.empty(most_forks, uint32), np.empty(most_forks, uint32)
    for start in range(0, n_rows, BLOCK):
        size = min(BLOCK, n_rows - start)
        _encode(columns, tables, X, Z, start, size, keys)
        changes[:] = 0.0
        for tree in range(len(outputs)):
            first, stop = starts[tree], starts[tree + 1]
            if stop - first < 128 * size:  # else the rows will reach too little of the tree
                leaves[0] = _fetch(nodes[first:stop], values[0, first:stop])
            n_forks = _walk_rows(nodes, first, keys, size, leaves, forks, walking)
            own = changes[outputs[tree] :]
            for part in range(len(values)):
                for row in range(size):
                    own[part, 0, row] += values[part, leaves[row] ^ LEAF]
            for line in range(len(slots)):
                n_firsts, n_walking = _choose(slots[line], forks, n_forks, taken, firsts, walking)
                _walk_forks(nodes, slots[line], keys, forks, walking, n_walking)
                _credit(values, leaves, forks, firsts[:n_firsts], taken, own)
        for output in range(n_outputs):
            _add_up(changes[output], start, size, sums[output])


@kernel
def _encode(
    columns: np.ndarray,
    tables: np.ndarray,
    X: np.ndarray,
    Z: np.ndarray,
    start: int,
    size: int,
    keys: np.ndarray,
) -> None:
    """Put the keys of a block's own and replacement values side by side."""
    for place in range(len(columns)):
        column, pairs = columns[place], keys[place * 2 * BLOCK :]
        own, other = X[column.feature, start:], Z[column.feature, start:]
        low, high = column.blank_from, column.blank_to
        if column.table < 0:
            for row in range(size):
                first, second = key_of(own[row]), key_of(other[row])
                pairs[2 * row] = uint32(0) if low <= first <= high else first
                pairs[2 * row + 1] = uint32(0) if low <= second <= high else second
        else:
            table, unknown = tables[column.table], tables.shape[1] - 1
            for row in range(size):
                for side, value in enumerate((own[row], other[row])):
                    code = uint64(value) if -1 < value < unknown else uint64(unknown)
                    absent = (value != value) | (low <= key_of(value) <= high)
                    pairs[2 * row + side] = uint32(0) if absent else table[code]


@kernel
def _fetch(nodes: np.ndarray, values: np.ndarray) -> int:
    """Read each cache line of a tree in order, far faster than the walks would stumble on them.

    The result means nothing, but must be stored, or the compiler drops the reads.
    """
    unused = 0
    for line in range(len(nodes) // 4):
        unused += nodes[uint64(4 * line)].limit + (values[uint64(4 * line)] > 0)
    return unused


@kernel
def _walk_rows(
    nodes: np.ndarray,
    root: int,
    keys: np.ndarray,
    size: int,
    leaves: np.ndarray,
    forks: np.ndarray,
    walking: np.ndarray,
) -> np.uint64:
    """Take each row to its leaf, and count the forks left on the way, upper ones first."""
    for row in range(size):
        leaves[row], walking[row] = root, row
    n_forks, n_walking = uint64(0), uint64(size)
    while n_walking:
        kept = uint64(0)
        for place in range(n_walking):
            row = walking[place]
            node = nodes[leaves[row]]
            column, pair = node.column, _pair(node.column, row)
            own, other = _side(node, keys[pair]), _side(node, keys[pair + uint64(1)])
            child, start = node.children[own], node.children[other]
            fork = forks[n_forks]
            fork.start, fork.column, fork.row, fork.unsettled = start, column, row, 1
            n_forks += own ^ other
            leaves[row], walking[kept] = child, row
            kept += uint64(child < LEAF)
        n_walking = kept
    return n_forks


@kernel
def _choose(
    slots: np.ndarray,
    forks: np.ndarray,
    n_forks: np.uint64,
    taken: np.ndarray,
    firsts: np.ndarray,
    walking: np.ndarray,
) -> tuple[np.uint64, np.uint64]:
    """List the first fork of each slot and row, and those of them whose leaf is still unknown."""
    n_firsts = n_walking = uint64(0)
    for place in range(n_forks):
        fork = forks[place]
        slot, row, unsettled = slots[fork.column], fork.row, fork.unsettled
        first = uint64(not taken[slot, row])
        taken[slot, row], fork.slot = True, slot
        firsts[n_firsts] = walking[n_walking] = place
        n_firsts += first
        n_walking += first & unsettled
    return n_firsts, n_walking


@kernel
def _walk_forks(
    nodes: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    forks: np.ndarray,
    walking: np.ndarray,
    n_walking: np.uint64,
) -> None:
    """Take forks to their leaves, reading the replacement for the columns of their slot.

    A walk that never meets its group again ends where its single feature's would, so it is settled.
    """
    for place in range(n_walking):
        fork = forks[walking[place]]
        fork.node, fork.unsettled = fork.start, 0
    while n_walking:
        kept = uint64(0)
        for place in range(n_walking):
            walker = walking[place]
            walking[kept] = walker
            kept += uint64(forks[walker].node < LEAF)
        n_walking = kept
        for place in range(n_walking):
            fork = forks[walking[place]]
            node = nodes[fork.node]
            swapped = uint64(slots[node.column] == fork.slot)
            fork.node = node.children[_side(node, keys[_pair(node.column, fork.row) + swapped])]
            fork.unsettled |= swapped


@kernel
def _credit(
    values: np.ndarray,
    leaves: np.ndarray,
    forks: np.ndarray,
    firsts: np.ndarray,
    taken: np.ndarray,
    changes: np.ndarray,
) -> None:
    """Add each fork's change of leaf to its slot and row, and free that pair for the next tree."""
    for part in range(len(values)):
        value, change = values[part], changes[part]
        for place in range(len(firsts)):
            fork = forks[firsts[place]]
            slot, row = fork.slot, fork.row
            change[slot, row] += value[fork.node ^ LEAF] - value[leaves[row] ^ LEAF]
            taken[slot, row] = False


@kernel
def _add_up(changes: np.ndarray, start: int, size: int, sums: np.ndarray) -> None:
    """Line 0 of `changes` holds the plain sums, to which the other lines add."""
    for slot in range(len(sums)):
        total = sums[slot, start:]
        for row in range(size):
            total[row] = changes[0, row] + changes[slot, row] if slot else changes[0, row]


@kernel
def _pair(column: np.uint16, row: np.uint32) -> np.uint64:
    """Where a row's own key lies; its replacement follows."""
    return (uint64(column) * uint64(BLOCK) + uint64(row)) * uint64(2)


@kernel
def _side(node: np.record, key: np.uint32) -> np.uint64:
    return uint64(uint32(key - node.shift) > node.limit)
