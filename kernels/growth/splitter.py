"""Splitting one node by the search in slots: draw columns, have them searched, and divide the rows."""

from collections.abc import Callable

from fastforest.kernels.growth.draws import UNLISTED, ColumnDraws
from fastforest.kernels.growth.varying import SurveyedColumns
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import LANES
from fastforest.kernels.search.state import NO_SCORE, BestCut, Node, Slots
from fastforest.kernels.search.strands import Strands
from fastforest.kernels.trees.grown import GrownTree


class Splitter(Struct):
    """The step that serves any node. Its first three links are those of a `Search`."""

    tree: GrownTree
    node: Node
    slots: Slots
    best: BestCut
    draws: ColumnDraws
    varying: SurveyedColumns
    strands: Strands
    hand: Pointer  # Room for LANES columns.
    relabel: Callable[[], bool]
    prepare: Callable[[], bool]
    best_possible: Callable[[], float]
    enter_strands: Callable[[], None]
    list_columns: Callable[[], int]  # Of a sparse table.
    add_to_slots: Callable[[int, int], int]
    finish_slots: Callable[[], None]
    divide_by_keys: Callable[[], None]
    relabels: bool
    is_sparse: bool
    stops_early: bool  # Whether tiny nodes draw so many columns that `best_possible` pays.
    surveyed_rows: int  # The largest node that may find all its varying columns before it draws.
    most_constants: int  # Below a node that draws more constant columns, nodes do so.

    @kernel
    def enter(self, number: int) -> bool:
        """Make a node the one in hand, and ready the search for it. False if it is a leaf."""
        self.node.move_to(number, self.tree.nodes[number])
        self.best.score = NO_SCORE
        return (not self.relabels or self.relabel()) and self.prepare()

    @kernel
    def split(self) -> bool:
        """Find the split of the node in hand, and move its rows to their sides. False if it is a leaf."""
        self._search_columns(self.tree.nodes[self.node.number])
        if not self.best.gains(self.node.min_gain):
            return False
        self.divide_by_keys()
        return True

    @inline
    def _survey(self, is_wanted: bool) -> None:
        node, varying = self.node, self.varying
        if self.strands.most_rows:
            self.enter_strands()
        if is_wanted & self.strands.holds_node():
            self.strands.survey(varying.differences)
            varying.is_surveyed = True
        else:
            varying.begin(node.start, node.size, is_wanted & (node.size <= self.surveyed_rows))

    @inline
    def _search_columns(self, grown: Record) -> None:
        """Draw until enough columns have varied, or a cut is found that no other can beat."""
        node, draws, best, turn = self.node, self.draws, self.best, 0
        self._survey(grown.surveys != 0)
        draws.begin(self.list_columns() if self.is_sparse else UNLISTED)
        best.score = NO_SCORE
        if self.stops_early & node.is_one_sum & (node.size <= LANES):
            best.enough = self.best_possible()
        while draws.goes_on() & (best.score < best.enough):
            for place in range(draws.deal(self.varying, self.hand, LANES)):
                if best.score < best.enough:
                    draws.note(self.add_to_slots(self.hand[place], turn))
                    turn += 1
        if self.slots.count:
            self.finish_slots()
        grown.surveys |= draws.n_constant > self.most_constants
