"""What the tests of `Children` have their child run. The first part names the behaviour."""

import os
import sys
import time


def answer(parts):
    match parts.pop(0):
        case b"pid":
            return str(os.getpid()).encode()
        case b"environment":
            return " ".join(os.environ).encode()
        case b"hoard":
            hoard = [b"x" * (1 << 20) for _ in range(2048)]
            time.sleep(len(hoard))
        case b"hang":
            time.sleep(600)
        case b"abort":
            os.abort()
        case b"blab":
            print(parts[0], flush=True)
            print(parts[0], file=sys.stderr, flush=True)
            raise ValueError(parts[0])
    return b"".join(parts)
