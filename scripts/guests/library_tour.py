"""Prints the same on any Unix, by way of threads, children, signals, sockets and extension modules."""

import asyncio
import hashlib
import json
import math
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path


async def echo() -> bytes:
    one, other = socket.socketpair()
    reader, own_writer = await asyncio.open_connection(sock=one)
    asyncio.get_running_loop().call_later(0.01, other.sendall, b"through the selector\n")
    line = await reader.readline()
    own_writer.close()
    return line


print(json.dumps({"root": math.sqrt(2), "third": str(Decimal(1) / 3), "packed": struct.pack(">f", 1.5).hex(), "text": "größer"}))
with ThreadPoolExecutor(4) as pool:
    print(list(pool.map(lambda count: sum(range(count * 20000)), range(6))))
with tempfile.TemporaryDirectory() as folder:
    (Path(folder) / "é").write_bytes(zlib.compress(b"abc" * 1000))
    print(ascii(os.listdir(folder)), hashlib.sha256(zlib.decompress((Path(folder) / "é").read_bytes())).hexdigest())
signal.signal(signal.SIGUSR1, lambda number, _: print(signal.Signals(number).name))
signal.raise_signal(signal.SIGUSR1)
print(subprocess.run([sys.executable, "-B", "-c", "print(6 * 7)"], capture_output=True).stdout, os.system("exit 3") >> 8)
print(asyncio.run(echo()))
