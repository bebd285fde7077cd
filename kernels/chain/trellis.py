"""The compiled passes over a chain's trellis, for best paths and summed paths alike.

With ⊕ the maximum or the log of the summed exponentials, for frame t and node n:

    entry[t, n] = (exit[t-1, n] + stay[n])  ⊕  over predecessors m of (exit[t-1, m] + leave[m])
    exit[t, n]  = ⊕ over Gaussians g and durations d of (entry[t-d+1, n] + segment(n, g, t, d))

Nodes are taken a vector, a *group*, at a time. Each frame computes and keeps only its *band*: the
groups between the first and the last that a surviving path is in.

The backward pass of Baum-Welch needs no second recursion. An occupancy of 1 moves from the end to
the start, divided at each ⊕ as its terms are. Viterbi's traceback gives it all to the largest term.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compile.jit import lean_helper, lean_kernel
from ..compile.simd import (
    Vector,
    bits,
    broadcast,
    exp,
    fma,
    load,
    load_broadcast,
    log,
    lowest_bit,
    maximum,
    narrow,
    reduce_max,
    select,
    store,
    widen,
)
from ..compile.simd_types import LANES
from .graph import Links

WIDEST_BAND = 1024 // LANES  # this many groups bound the work on a frame when the beam does not
NEGLIGIBLE = 1e-7  # a smaller occupancy joins a larger one instead of being followed
NEVER = -math.inf

# The next frame, the two ends of the band, the best path's group, and the count of cells in use.
Position = tuple[int, int, int, int, int]


class Nodes(NamedTuple):
    """A graph and its states' parameters. N is padded to whole groups."""

    coefficients: np.ndarray  # (groups, G, D, K, LANES) float32; K is 3 if τ > 1, else 2
    constants: np.ndarray  # (groups, G, τ, LANES) float32
    stay: np.ndarray  # (N,) log probability
    leave: np.ndarray  # (N,) log probability
    links: Links


class Frontier(NamedTuple):
    """What the forward pass carries from one frame to the next. Each has a row for each group."""

    arriving: np.ndarray  # (groups, LANES): the next entries' terms that come from other nodes
    staying: np.ndarray  # (groups, LANES): their terms that come from self-loops
    alive_until: np.ndarray  # (groups,): the last frame that a segment begun in a group can reach


class Trellis(NamedTuple):
    """A group of frame t's band, `lows[t] <= group < highs[t]`, is in cell `bases[t] + group`."""

    entries: np.ndarray  # (cells * LANES,)
    exits: np.ndarray  # (cells * LANES,)
    emitted: np.ndarray  # (cells, G, K - 1, LANES) float32: A, then B
    lows: np.ndarray  # (T,)
    highs: np.ndarray
    bases: np.ndarray
    longest: np.ndarray  # (T,) the longest segment that can end at a frame
    terms: np.ndarray  # (τ * G * LANES,) scratch: the terms of one cell's exits


class Sums(NamedTuple):
    """The Baum-Welch statistics. Rows are Gaussians, but in `entries` they are states."""

    segments: np.ndarray
    sums: np.ndarray
    moments: np.ndarray
    squares: np.ndarray
    entries: np.ndarray


@lean_kernel
def forward(
    frames: np.ndarray,
    position: Position,
    nodes: Nodes,
    trellis: Trellis,
    frontier: Frontier,
    summed: bool,
    beam: float,
) -> Position:
    """Goes on until the frames end or the trellis is full, and returns the position it reached."""
    arriving, staying, _ = frontier
    (start, low, high, leader, used), n_frames = position, len(frames)
    for t in range(start, n_frames):
        if used + min(high - low, WIDEST_BAND) > len(trellis.emitted):
            return t, low, high, leader, used
        low, high = _band(t, low, high, leader, frontier)
        trellis.lows[t], trellis.highs[t], trellis.bases[t] = low, high, used - low
        used += high - low
        # A beam keeps paths too late to finish: if they push out all others, the caller drops it.
        best, time_left = NEVER, n_frames - t if beam == math.inf or t == n_frames - 1 else math.inf
        for group in range(low, high):
            cell = trellis.bases[t] + group
            entries = _join(load(arriving, group * LANES), load(staying, group * LANES), summed)
            store(trellis.entries, cell * LANES, entries)
            store(arriving, group * LANES, widen(broadcast(NEVER)))
            _emit(frames, t, nodes.coefficients, group, trellis.emitted, cell)
            n_terms = _end_segments(t, group, nodes.constants, trellis)
            in_time = load(nodes.links.needs, group * LANES) < time_left
            exits = select(in_time, _join_terms(trellis.terms, n_terms, summed), NEVER)
            store(trellis.exits, cell * LANES, exits)
            if reduce_max(exits) > best:
                best, leader = reduce_max(exits), group
        if t < n_frames - 1:
            high = _move_on(t, nodes, trellis, best - beam, frontier, summed)
    return n_frames, low, high, leader, used


@lean_helper
def _band(t: int, low: int, high: int, leader: int, frontier: Frontier) -> tuple[int, int]:
    """Drops dead groups from both ends and then, if need be, those furthest from the best path."""
    arriving, staying, alive_until = frontier
    while low < high and alive_until[low] < t:
        low += 1
    while low < high and alive_until[high - 1] < t:
        high -= 1
    while high - low > WIDEST_BAND:
        if leader - low > high - leader:
            low += 1
        else:
            high -= 1
            alive_until[high] = -1
            store(arriving, high * LANES, widen(broadcast(NEVER)))
            store(staying, high * LANES, widen(broadcast(NEVER)))
    return low, high


@lean_helper
def _emit(
    frames: np.ndarray, t: int, coefficients: np.ndarray, group: int, out: np.ndarray, cell: int
) -> None:
    """Writes A = -Σz² and B = Σz·slope, where z is the scaled distance from the midpoint."""
    _, n_gaussians, n_features, n_kinds, _ = coefficients.shape
    for gaussian in range(n_gaussians):
        at = (group * n_gaussians + gaussian) * n_features * n_kinds * LANES
        squares = products = broadcast(0.0)
        for feature in range(t * n_features, (t + 1) * n_features):
            y = load_broadcast(frames, feature)
            z = fma(y, load(coefficients, at), load(coefficients, at + LANES))
            squares = fma(z, z, squares)
            if n_kinds == 3:
                products = fma(z, load(coefficients, at + 2 * LANES), products)
            at += n_kinds * LANES
        row = (cell * n_gaussians + gaussian) * (n_kinds - 1)
        store(out, (row + n_kinds - 2) * LANES, products)
        store(out, row * LANES, 0.0 - squares)


@lean_helper
def _end_segments(t: int, group: int, constants: np.ndarray, trellis: Trellis) -> int:
    """Writes the terms of a group's exits, by duration and then Gaussian, and counts them."""
    _, n_gaussians, max_duration, _ = constants.shape
    n_rows = trellis.emitted.shape[2]
    longest = 1
    while longest < trellis.longest[t] and group < trellis.highs[t - longest]:
        longest += 1
    for gaussian in range(n_gaussians):
        at = (group * n_gaussians + gaussian) * max_duration
        score = products = broadcast(0.0)
        for back in range(longest):
            cell = trellis.bases[t - back] + group
            row = (cell * n_gaussians + gaussian) * n_rows
            # A frame put in front has u = -back/2, and adds 1/2 to the u of all the others.
            b = load(trellis.emitted, (row + n_rows - 1) * LANES)
            score += fma(fma(b, -back, products), 0.5, load(trellis.emitted, row * LANES))
            products += b
            term = widen(score + load(constants, (at + back) * LANES))
            term += load(trellis.entries, cell * LANES)
            store(trellis.terms, (back * n_gaussians + gaussian) * LANES, term)
    return longest * n_gaussians


@lean_helper
def _join(a: Vector, b: Vector, summed: bool) -> Vector:
    best = maximum(a, b)
    if summed:
        best += widen(log(1.0 + exp(narrow(select(a > b, b, a) - best))))
    return best


@lean_helper
def _join_terms(terms: np.ndarray, n_terms: int, summed: bool) -> Vector:
    best = load(terms, 0)
    for term in range(1, n_terms):
        best = maximum(best, load(terms, term * LANES))
    if summed and n_terms > 1:
        total = broadcast(0.0)
        for term in range(n_terms):
            total += exp(narrow(load(terms, term * LANES) - best))
        best += widen(log(maximum(total, 1.0)))
    return best


@lean_helper
def _move_on(
    t: int, nodes: Nodes, trellis: Trellis, threshold: float, frontier: Frontier, summed: bool
) -> int:
    """Prunes frame t's exits and passes on the others. Returns where the next band may end."""
    arriving, staying, alive_until = frontier
    links, high, reach = nodes.links, trellis.highs[t], t + nodes.constants.shape[2]
    for group in range(trellis.lows[t], trellis.highs[t]):
        at = (trellis.bases[t] + group) * LANES
        survives = load(trellis.exits, at) > threshold
        exits = select(survives, load(trellis.exits, at), NEVER)
        store(trellis.exits, at, exits)
        stays = exits + load(nodes.stay, group * LANES)
        store(staying, group * LANES, stays)
        if bits(stays > NEVER):
            alive_until[group] = reach
        lanes = bits(survives)
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            node = group * LANES + lane
            score = trellis.exits[at + lane] + nodes.leave[node]
            for arc in range(links.first_successor[node], links.first_successor[node + 1]):
                successor = links.successors[arc]
                row, place = successor // LANES, successor % LANES
                rival = arriving[row, place]
                arriving[row, place] = max(score, rival)
                if summed and rival > NEVER:
                    arriving[row, place] += math.log1p(math.exp(-abs(score - rival)))
                alive_until[row], high = reach, max(high, row + 1)
    return high


@lean_kernel
def backward(
    frames: np.ndarray,
    span: tuple[int, int],
    nodes: Nodes,
    trellis: Trellis,
    leaving: np.ndarray,
    entering: np.ndarray,
    shares: np.ndarray,
    summed: bool,
    sums: Sums,
    path: np.ndarray,
) -> None:
    """Goes back over a span of frames, adding to `sums` and noting the best path's nodes.

    `leaving` (N,) is the occupancy at the exits of the current frame, at first the last one.
    `entering` (τ, N) is that at the entries of the τ frames up to it, and `shares` is scratch.
    """
    max_duration, n_nodes = entering.shape
    for t in range(span[1] - 1, span[0] - 1, -1):
        for group in range(trellis.lows[t], trellis.highs[t]):
            lanes = bits(load(leaving, group * LANES) > 0.0)
            n_terms = _end_segments(t, group, nodes.constants, trellis) if lanes else 0
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                node = group * LANES + lane
                for term in range(n_terms):
                    shares[term] = trellis.terms[term * LANES + lane]
                _divide(float(leaving[node]), shares, n_terms, summed)
                leaving[node] = 0.0
                _collect(frames, t, node, nodes, shares, n_terms, entering, sums, path)
        slot = t % max_duration
        for group in range(trellis.lows[t], trellis.highs[t]):
            lanes = bits(load(entering, slot * n_nodes + group * LANES) > 0.0)
            while lanes:
                node = group * LANES + lowest_bit(lanes)
                lanes &= lanes - 1
                occupancy, entering[slot, node] = float(entering[slot, node]), 0.0
                stayed = _move_back(t, node, occupancy, nodes, trellis, leaving, shares, summed)
                sums.entries[nodes.links.states[node]] += occupancy - stayed


@lean_helper
def _divide(occupancy: float, terms: np.ndarray, n_terms: int, summed: bool) -> None:
    """Replaces the terms of a ⊕ by their shares of an occupancy."""
    best = 0
    for term in range(1, n_terms):
        if terms[term] > terms[best]:
            best = term
    top, total = terms[best], 1.0
    for term in range(n_terms):
        gap, terms[term] = terms[term] - top, 0.0
        if summed and term != best and gap > math.log(NEGLIGIBLE):
            ratio = math.exp(gap)
            if ratio * occupancy > NEGLIGIBLE:
                terms[term] = ratio
                total += ratio
    terms[best] = 1.0
    for term in range(n_terms):
        terms[term] *= occupancy / total


@lean_helper
def _collect(
    frames: np.ndarray,
    t: int,
    node: int,
    nodes: Nodes,
    shares: np.ndarray,
    n_terms: int,
    entering: np.ndarray,
    sums: Sums,
    path: np.ndarray,
) -> None:
    """Counts the segments of a node that end at t, visiting each frame once for all durations."""
    n_gaussians = nodes.constants.shape[1]
    for gaussian in range(n_gaussians):
        row = nodes.links.states[node] * n_gaussians + gaussian
        weight = centres = 0.0  # of the segments that cover the frame
        for back in range(n_terms // n_gaussians - 1, -1, -1):
            share = shares[back * n_gaussians + gaussian]
            if share > 0:
                sums.segments[row, back] += share
                entering[(t - back) % len(entering), node] += share
                weight += share
                centres += share * back / 2
            if weight > 0:
                path[t - back] = node
                moment = centres - weight * back
                for feature in range(frames.shape[1]):
                    y = np.float64(frames[t - back, feature])
                    sums.sums[row, feature] += weight * y
                    sums.squares[row, feature] += weight * y * y
                if len(entering) > 1:
                    for feature in range(frames.shape[1]):
                        sums.moments[row, feature] += moment * frames[t - back, feature]


@lean_helper
def _move_back(
    t: int,
    node: int,
    occupancy: float,
    nodes: Nodes,
    trellis: Trellis,
    leaving: np.ndarray,
    shares: np.ndarray,
    summed: bool,
) -> float:
    """Hands an entry's occupancy to the previous frame's exits. Returns the self-loop's share."""
    if t == 0:
        return 0.0
    first, predecessors = nodes.links.first_predecessor[node], nodes.links.predecessors
    n_arcs = nodes.links.first_predecessor[node + 1] - first
    for arc in range(n_arcs):
        source = int(predecessors[first + arc])
        shares[arc] = _exit(trellis, t - 1, source) + nodes.leave[source]
    shares[n_arcs] = _exit(trellis, t - 1, node) + nodes.stay[node]
    _divide(occupancy, shares, n_arcs + 1, summed)
    for arc in range(n_arcs):
        leaving[predecessors[first + arc]] += shares[arc]
    leaving[node] += shares[n_arcs]
    return float(shares[n_arcs])


@lean_helper
def _exit(trellis: Trellis, t: int, node: int) -> float:
    inside = trellis.lows[t] * LANES <= node < trellis.highs[t] * LANES
    return float(trellis.exits[trellis.bases[t] * LANES + node]) if inside else NEVER
