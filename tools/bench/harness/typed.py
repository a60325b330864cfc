"""Values as people type them, read as ucomm-perf and the settings read them."""

import argparse
import math
import re
import shlex
from fractions import Fraction
from typing import NoReturn

PADDING = " \t\r\n\ufeff"
QUOTED = re.compile("\"([^\"]*)\"|'([^']*)'|\u201c([^\u201d]*)\u201d|\u2018([^\u2019]*)\u2019")
SIZE = re.compile(r"([0-9]+|[0-9]*\.[0-9]+) *(?:([kmgt])i?b?|b|bytes?)?")
OTHER_LINK_SPELLINGS = re.compile(r"(?<![a-z])(shared_memory|shm|sm)(?![a-z])")
HOST = re.compile(r"(\w[\w.-]*@)?\w[\w.-]*", re.ASCII)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error("".join(each if each.isprintable() else ascii(each)[1:-1] for each in message))


def unwrapped(text: str) -> str:
    """Without spaces, line ends, a byte-order mark or quotes around it."""
    text = text.strip(PADDING)
    return unwrapped(text[1:-1]) if QUOTED.fullmatch(text) else text


def row_pattern(text: str) -> str:
    return OTHER_LINK_SPELLINGS.sub("shared-memory", unwrapped(text).lower())


def count(text: str) -> int:
    digits = unwrapped(text)
    if not re.fullmatch("0*[1-9][0-9]{0,8}", digits):
        raise argparse.ArgumentTypeError(f"it takes a whole number from 1 on, not '{text}'")
    return int(digits)


def host(text: str) -> str:
    if not HOST.fullmatch(unwrapped(text)):
        raise argparse.ArgumentTypeError(f"it takes one host name or IPv4 address, perhaps after USER@, not '{text}'")
    return unwrapped(text)


def command(text: str) -> tuple[str, ...]:
    """Splits at spaces outside quotes. Nothing is expanded."""
    try:
        words = shlex.split(text.strip(PADDING))
    except ValueError as problem:
        raise argparse.ArgumentTypeError(f"{str(problem).lower()} in '{text}'") from problem
    if not words or words[0].startswith("-"):
        raise argparse.ArgumentTypeError(f"it takes a command such as 'ssh -p 2222', not '{text}'")
    return tuple(words)


def size(text: str) -> int:
    found = SIZE.fullmatch(unwrapped(text).lower())
    if not found or ("." in found[1] and not found[2]):
        raise argparse.ArgumentTypeError(f"it takes a size such as 4096, 64k or 1MB, not '{text}'")
    return math.ceil(Fraction(found[1]) * (1 << 10 * " kmgt".index(found[2] or " ")))
