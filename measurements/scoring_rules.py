"""How many regular expressions `scoring/` has, and how many branches and lines.

    python measurements/scoring_rules.py [CHECKOUT ...]

Each use of the `re` module counts, and so does each further row of a table of rewrites.
"""

import ast
import sys
from pathlib import Path


def patterns_in(node):
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id="re"), attr=name)):
            return int(name != "escape")
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Tuple(elts=rows)):
            return len(rows) - 1 if name.endswith("LATEX") else 0
    return 0


def main(checkouts):
    for checkout in checkouts:
        paths = Path(checkout).glob("pytest_edueval/scoring/*.py")
        sources = [path.read_text(encoding="utf-8") for path in paths]
        nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
        branches = sum(isinstance(node, ast.If | ast.IfExp) for node in nodes)
        lines = sum(source.count("\n") for source in sources)
        print(f"{checkout}: {sum(map(patterns_in, nodes))} patterns, {branches} ifs, {lines} lines")


if __name__ == "__main__":
    main(sys.argv[1:] or ["."])
