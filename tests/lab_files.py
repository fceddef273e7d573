"""Writers of EDF, BDF and GDF files whose channels differ in rate or in their filters."""

import struct
from pathlib import Path

import numpy as np


def write_edf(path, signals, seconds, prefilters=None, record=1):
    """Write integer samples, by label, as microvolts. The suffix chooses the format."""
    path, n, n_records = Path(path), len(signals), seconds // record
    width = 3 if path.suffix == ".bdf" else 2
    top = 2 ** (8 * width - 1)
    blocks = [np.round(x).astype("<i4").reshape(n_records, -1) for x in signals.values()]
    counts = [block.shape[1] for block in blocks]
    bands = [(prefilters or {}).get(label, "") for label in signals]

    def text(size, *values):
        return b"".join(str(value).ljust(size).encode() for value in values)

    channels = text(16, *signals) + text(80, "") * n + text(8, "uV") * n
    if path.suffix == ".gdf":
        head = text(8, "GDF 1.25") + text(80, "X X", "X") + text(16, "2000010100000000")
        head += struct.pack("<q44xqIII", 256 * (n + 1), n_records, record, 1, n)
        for kind in "dq":
            channels += struct.pack(f"<{2 * n}{kind}", *[-top] * n, *[top - 1] * n)
        channels += text(80, *bands) + struct.pack(f"<{2 * n}i", *counts, *[3] * n)
    else:
        head = b"\xffBIOSEMI" if width == 3 else text(8, 0)
        head += text(80, "X", "X") + text(8, "01.01.00", "00.00.00", 256 * (n + 1))
        head += text(44, "") + text(8, n_records, record) + text(4, n)
        channels += text(8, *[-top] * n, *[top - 1] * n) * 2 + text(80, *bands) + text(8, *counts)
    samples = np.hstack(blocks).reshape(-1, 1).view("u1")[:, :width].tobytes()
    no_events = bytes(8 * (path.suffix == ".gdf"))
    path.write_bytes(head + channels + text(32, "") * n + samples + no_events)
    return path
