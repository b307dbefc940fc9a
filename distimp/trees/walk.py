"""The kernel that predicts once, and then walks again only what a swap changes.

Each row walks down each tree. Wherever its replacement value would go the other way, the walk
leaves a fork. Swapping a slot can change the row's leaf only from that slot's first fork, so only
those forks are walked on, and the change of leaf value goes to (slot, row).

Mispredicted branches would dominate, so walks advance together, a few levels at a time, and lists
grow by adding a truth value to their length. Indices are unsigned, which spares numba's test for
negative ones.
"""

import numpy as np
from numpy import uint32, uint64

from distimp.jit import kernel

# A row goes to `child + 1` if its key less `shift` exceeds `limit`, and else to `child`. A missing
# value has key 0, so a shift of 1 wraps it round to the right. A leaf is its own child.
NODE = np.dtype([("column", "u4"), ("shift", "u4"), ("limit", "u4"), ("child", "u4")], align=True)
# What a column reads: a feature, with the values between two keys counted as missing, or looked up
# in a line of the category tables.
COLUMN = np.dtype(
    [("feature", "i4"), ("table", "i4"), ("blank_from", "u4"), ("blank_to", "u4")], align=True
)
_FORK = np.dtype(
    [("origin", "u4"), ("row", "u4"), ("node", "u4"), ("slot", "u4"), ("unsettled", "u4")],
    align=True,
)
_STRIDE = 2  # levels walked between two looks at which walks have ended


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
    roots: np.ndarray,
    outputs: np.ndarray,
    depth: int,
    columns: np.ndarray,
    tables: np.ndarray,
    X: np.ndarray,
    Z: np.ndarray,
    slots: np.ndarray,
    block: int,
    sums: np.ndarray,
) -> None:
    """Fill `sums` (outputs, 1 + slots, rows) with the sum over trees of the leaves reached.

    `slots` (partitions, columns) counts from 1, as `sums` does, with 0 for never swapped.
    """
    n_outputs, n_sums, n_rows = sums.shape
    keys = np.empty((len(columns), block, 2), uint32)
    changes = np.empty((n_outputs, n_sums, block))
    taken = np.zeros((n_sums, block), np.bool_)
    taken[0] = True
    leaves = np.empty(block, uint32)
    most_forks = block * (depth + _STRIDE)
    forks = np.empty(most_forks, _FORK)
    firsts, walking = np.empty(most_forks, uint32), np.empty(most_forks, uint32)
    for start in range(0, n_rows, block):
        size = min(block, n_rows - start)
        _encode(columns, tables, X, Z, start, size, keys)
        changes[:] = 0.0
        for tree in range(len(roots)):
            n_forks = _walk_rows(nodes, roots[tree], keys, size, leaves, forks, walking)
            for part in range(values.shape[0]):
                value, change = values[part], changes[outputs[tree] + part]
                for row in range(size):
                    change[0, row] += value[leaves[row]]
            for line in range(len(slots)):
                n_firsts, n_walking = _choose(
                    nodes, slots[line], forks, n_forks, taken, firsts, walking
                )
                _walk_forks(nodes, slots[line], keys, forks, walking, n_walking)
                for part in range(values.shape[0]):
                    value, change = values[part], changes[outputs[tree] + part]
                    for place in range(n_firsts):
                        fork = forks[firsts[place]]
                        change[fork.slot, fork.row] += value[fork.node] - value[leaves[fork.row]]
                        taken[fork.slot, fork.row] = False
        for output in range(n_outputs):
            plain = changes[output, 0]
            for slot in range(n_sums):
                total, change = sums[output, slot, start:], changes[output, slot]
                for row in range(size):
                    total[row] = plain[row] + change[row] if slot else plain[row]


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
        column, pairs = columns[place], keys[place].reshape(-1)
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
def _walk_rows(
    nodes: np.ndarray,
    root: np.uint32,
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
            walker = walking[place]
            at = uint64(leaves[walker])
            for _ in range(_STRIDE):
                node = nodes[at]
                column, shift, limit, child = node.column, node.shift, node.limit, node.child
                own = uint64(uint32(keys[column, walker, 0] - shift) > limit)
                other = uint64(uint32(keys[column, walker, 1] - shift) > limit)
                forks[n_forks].origin, forks[n_forks].row = at + at + other, walker
                n_forks += own ^ other
                at = child + own
            leaves[walker], walking[kept] = at, walker
            kept += uint64(nodes[at].child != at)
        n_walking = kept
    for place in range(n_forks):
        forks[place].unsettled = 1
    return n_forks


@kernel
def _choose(
    nodes: np.ndarray,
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
        origin, row, unsettled = fork.origin, fork.row, fork.unsettled
        node = nodes[origin >> uint64(1)]
        slot = slots[node.column]
        first = uint64(not taken[slot, row])
        taken[slot, row] = True
        fork.slot = slot
        restart = uint32(node.child + (origin & uint64(1)))
        fork.node ^= (fork.node ^ restart) * unsettled
        fork.unsettled = unsettled & ~first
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
    while n_walking:
        kept = uint64(0)
        for place in range(n_walking):
            walker = walking[place]
            fork = forks[walker]
            at, row, slot, met = uint64(fork.node), fork.row, fork.slot, uint64(fork.unsettled)
            for _ in range(_STRIDE):
                node = nodes[at]
                side = uint64(slots[node.column] == slot)
                met |= side
                at = node.child + uint64(
                    uint32(keys[node.column, row, side] - node.shift) > node.limit
                )
            fork.node, fork.unsettled, walking[kept] = at, met, walker
            kept += uint64(nodes[at].child != at)
        n_walking = kept
