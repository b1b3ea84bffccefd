"""Write a saved tree or forest as ONNX.

The graph has the model's levels, calibration and threshold, and runs with no Python.
"""

import argparse
from pathlib import Path

from fastforest._cli._common import check_output, printable
from fastforest._plumbing.files import FileKind, atomic_write

# A protocol buffer begins with its first fields: here the format's version, and the producer's name.
_ONNX = FileKind.opening_with("an ONNX model of fastforest's", rb"\x08.\x12\x0afastforest")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from fit, batch or model.save")
    add("--out", required=True, type=Path, metavar="FILE.onnx", help="the file to write")
    add(
        "--missing-text",
        default="",
        metavar="TEXT",
        help="what stands for a missing value in the input of text (default: the empty string)",
    )


def run(args: argparse.Namespace) -> None:
    check_output(args.out, [args.model], _ONNX)

    from fastforest import load

    model = load(args.model)
    if not hasattr(model, "to_onnx"):
        raise ValueError(f"Only trees and forests are exported, and this is a {type(model).__name__}.")
    exported = model.to_onnx(missing_text=args.missing_text)
    with atomic_write(args.out, _ONNX) as file:
        file.write(exported.SerializeToString())
    inputs, outputs = (
        ", ".join(x.name for x in own) for own in (exported.graph.input, exported.graph.output)
    )
    print(printable(f"Saved {args.out}. Inputs: {inputs}. Outputs: {outputs}."))
