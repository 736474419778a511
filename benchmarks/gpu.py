"""Everything that runs on a GPU: each result is checked, and then timed beside its peer.

python -m benchmarks.gpu [nests] [match] [streams] [--target cuda|cuda-sim] [--small]

A full run on a real GPU rewrites its section of the performance page.
"""

import argparse
import time

import polyopt
from benchmarks import gpu_match, gpu_nests, gpu_streams, page
from benchmarks.timing import machine
from polyopt.base.options import GPU_TARGETS
from polyopt.runtime.gpu.choice import device_for

PARTS = {"nests": gpu_nests, "match": gpu_match, "streams": gpu_streams}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--target", choices=GPU_TARGETS, default="cuda")
    parser.add_argument("--small", action="store_true", help="only check that it runs")
    args = parser.parse_args(arguments)
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)!r}")
    try:
        paragraphs = [f"{device_for(args.target).name}, on {machine()}"]
    except polyopt.DeviceError as error:
        raise SystemExit(str(error)) from None
    print(paragraphs[0], end="\n\n")
    start = time.perf_counter()
    for name in args.parts or PARTS:
        for paragraph in PARTS[name].run(args.target, args.small):
            print(paragraph, end="\n\n", flush=True)
            paragraphs.append(paragraph)
    if args.target == "cuda" and not (args.parts or args.small):
        page.rewrite("gpu", "\n\n".join(paragraphs))
    print(f"All results agree. This took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
