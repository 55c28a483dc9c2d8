"""Every body is a function of its name, so whoever receives one can tell what it should have been."""

import json
import random
import zlib

FORMATS = {"json": "application/json", "xml": "application/xml", "html": "text/html", "text": "text/plain",
           "raw": "application/octet-stream"}


def table(name: str, form: str, rows: int, version: int) -> bytes:
    """From one version to the next a tenth of the values change, and now and then the rows slide."""
    first = version // 7
    cells = [(row, zlib.crc32(f"{name} {row} {(version + row) // 10}".encode()) % 100_000)
             for row in range(first, first + rows)]
    if form == "json":
        return json.dumps([{"id": row, "level": value} for row, value in cells]).encode()
    if form == "raw":
        return b"".join(value.to_bytes(4, "big") for _, value in cells)
    before, line, after = {
        "xml": ('<?xml version="1.0"?><gauges>', '<gauge id="{}">{}</gauge>', "</gauges>"),
        "html": ("<!doctype html><table>", "<tr><td>{}</td><td>{}</td></tr>", "</table>"),
        "text": ("", 'gauge_level{{station="north quay",id="{}"}} {}\n', "")}[form]
    return (before + "".join(line.format(*cell) for cell in cells) + after).encode()


def reading(name: str, number: int) -> bytes:
    return table(name, "json", 1 + number % 12, number)


def receipt(body: bytes) -> bytes:
    return json.dumps({"size": len(body), "check": zlib.crc32(body)}).encode()


def blob(name: str, size: int) -> bytes:
    """Half of it will compress."""
    chance = random.Random(name)
    return chance.randbytes(size // 2) + chance.randbytes(size // 4 + 1).hex().encode()[:size - size // 2]
