"""Compiles fuzz.c with sanitizers, and runs libFuzzer on it: `fuzz CLANG_PREFIX MINUTES`.

The corpus, and any input that fails, are kept in build/fuzz.
"""

import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np

from maskrecords.native.library import FOLDER
from tests.support.png_files import WAYS, compressed, filtered

WORK = Path(__file__).parents[2] / "build" / "fuzz"


def write_seeds(corpus):
    """Streams with valid codes are the only inputs that the fuzzer would hardly find itself."""
    rng = np.random.default_rng(0)
    shape = np.tril(rng.geometric(0.4, (40, 40)), -20)
    for number, ways in enumerate(itertools.product(WAYS, repeat=2)):
        stream = compressed(filtered(shape, 8, [number % 5]), ways)
        (corpus / f"seed-{number}").write_bytes(bytes([0, number % 2, 0, 0]) + stream)


def main(prefix, minutes):
    prefix, corpus = Path(prefix).absolute(), WORK / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    write_seeds(corpus)
    flags = "-g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all".split()  # noqa: SIM905
    folders = [f"-I{FOLDER}", f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    sources = [Path(__file__).with_suffix(".c"), *FOLDER.glob("*.c")]
    program = WORK / "fuzz"
    subprocess.run(
        [prefix / "bin/clang", *flags, *folders, *sources, "-lz", "-o", program], check=True
    )
    limits = [f"-max_total_time={round(60 * float(minutes))}", "-max_len=4096", "-timeout=10"]
    subprocess.run([program, *limits, "-print_final_stats=1", corpus], cwd=WORK, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
