"""CPU time and size of each output format on large results. Run: python -m benchmarks.formats"""

import time

from gate.render import FORMATS, render
from tests.render.samples import SAMPLES, build_large_results


def measure(result, format):
    seconds = []
    for _ in range(5):
        start = time.process_time()
        output = render(result, format)
        seconds.append(time.process_time() - start)
    return f"{1000 * min(seconds):.1f} ms, {len(output.encode()) / 1000:,.0f} kB"


if __name__ == "__main__":
    print(f"{'':16}" + "".join(f"{format:>20}" for format in FORMATS))
    for name, result in {"twenty rows": SAMPLES["misreported"], **build_large_results()}.items():
        print(f"{name:16}" + "".join(f"{measure(result, format):>20}" for format in FORMATS))
