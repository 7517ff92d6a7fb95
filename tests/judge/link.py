#!/usr/bin/env python3
"""Link the optimizer's inputs for all the workloads into one module, for timing."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import pipeline
from judge import directory_cases
from lower import NAME

DEFINITION = re.compile(rf"^(?:define (.*?)@({NAME})\(|@({NAME}) = (.*?)(?:global|constant) )", re.MULTILINE)
NEVER_CLASHES = re.compile(r"\b(?:private|internal|extern|linkonce|weak|appending|available_externally)")


def with_suffix(module: str, suffix: str) -> str:
    """Rename what the module defines and another one might too, such as `main`."""
    clashing = {
        function or variable
        for before, function, variable, after in DEFINITION.findall(module)
        if not NEVER_CLASHES.search(before + after)
    }

    def rename(symbol: re.Match[str]) -> str:
        bare = symbol[1].strip('"')
        return f'@"{bare}.{suffix}"' if symbol[1] in clashing else symbol[0]

    return re.sub(rf"@({NAME})", rename, module)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    output = parser.parse_args().output
    try:
        with tempfile.TemporaryDirectory() as scratch:
            parts = []
            for case in directory_cases(pipeline.HERE / "workloads"):
                parts.append(Path(scratch, f"{case.name}.ll"))
                parts[-1].write_text(with_suffix(case.module("input").read_text(), case.name))
            pipeline.execute(["llvm-link-22", "-S", *parts, "-o", output], "link error")
    except pipeline.Failure as failure:
        print(f"link: {failure}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
