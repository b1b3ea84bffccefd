"""A tree as indented text, and in Graphviz's DOT language."""

import numpy as np

from fastforest._model.wording import Wording, counted

_DOT_LEVELS = 12  # More would make a box wider than the rest of the graph.
# Graphviz reads backslash sequences and HTML entities even in a plain label.
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})
# Indentation grows with the square of a chain's depth. It may take so many steps, and so many for each line.
_FREE_INDENTS, _INDENTS_A_LINE = 10_000_000, 100


def as_text(wording: Wording) -> str:
    lines_by_depth = np.bincount(wording.tree.depth)[: wording.max_depth + 1]
    excess = (lines_by_depth * (np.arange(len(lines_by_depth)) - _INDENTS_A_LINE)).cumsum()
    if excess[-1] <= _FREE_INDENTS:
        return _indented(wording)
    depth = _INDENTS_A_LINE
    n_left_out = int(np.count_nonzero(wording.tree.depth > depth))
    return _indented(wording.down_to(depth)) + (
        f"Left out, as too deep to indent: {counted(n_left_out, 'node')} at depths {depth + 1:,} to "
        f"{wording.tree.max_depth:,}. to_dot() and tree_ have them.\n"
    )


def _indented(wording: Wording) -> str:
    lines, leads = [], {0: ("all rows", "")}  # How a node's line begins, and its children's indent.
    for node in wording.nodes():
        lead, indent = leads.pop(node)
        more = " ..." if wording.is_cut_off(node) else ""
        lines.append(f"{lead}: {wording.prediction(node)} ({wording.size(node)}){more}\n")
        if children := wording.children(node):
            split = wording.split(node)
            for side, child in enumerate(children):
                test = f"{split.column} {split.tests[side]}" + " or missing" * (side == split.missing_side)
                leads[child] = indent + ("|- ", "`- ")[side] + test, indent + ("|  ", "   ")[side]
    return "".join(lines)


def as_dot(wording: Wording) -> str:
    lines = [
        "digraph tree {",
        "  graph [ordering=out];",
        '  node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica];',
        "  edge [fontname=Helvetica, fontsize=11];",
    ]
    for node in wording.nodes():
        label, style = [wording.prediction(node), wording.size(node)], ', fillcolor="#dcebf7"'
        if children := wording.children(node):
            split = wording.split(node, _DOT_LEVELS)
            label, style = [f"{split.column} {split.tests[0]}", *label], ""
        elif wording.is_cut_off(node):
            label, style = [*label, "..."], ', style="rounded,dashed"'
        escaped = "\n".join(label).translate(_DOT_ESCAPES)
        lines.append(f'  {node} [label="{escaped}"{style}];')
        for side, child in enumerate(children):
            answer = ("yes", "no")[side] + " or missing" * (side == split.missing_side)
            lines.append(f'  {node} -> {child} [label=" {answer} "];')
    return "\n".join([*lines, "}\n"])
