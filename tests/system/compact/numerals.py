"""The sections "Finding numbers" and "Spelling"."""

import calendar
import re
from collections import namedtuple
from datetime import datetime, timedelta

from .mixer import divide, wrap

Style = namedtuple("Style", "notation width decimals marks", defaults=[0] * 4)
Number = namedtuple("Number", "begin end digits scale style")

MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()
CLOCK = r"(?P<h>[01]\d|2[0-3]):(?P<m>[0-5]\d):(?P<s>[0-5]\d)"
YEAR, DAY = r"(?P<Y>19[7-9]\d|[2-9]\d{3})", r"(?P<D>(?!00)\d\d)"
# By notation: the form, and how far before the digit it starts.
TIMES = {
    3: (CLOCK, 0),
    4: (rf"{YEAR}-(?P<M>0[1-9]|1[0-2])-{DAY}(?P<T>[T ]){CLOCK}", 0),
    5: (rf"..., {DAY} (?P<N>{'|'.join(MONTHS)}) {YEAR} {CLOCK}", 5),
}


def match(pattern, text, at):
    return re.compile(pattern, re.ASCII | re.DOTALL).match(text, at)


def rescale(digits, scale, new_scale):
    rise = new_scale - scale
    digits = digits * 10 ** rise if rise >= 0 else divide(digits, 10 ** -rise)
    return digits if digits == wrap(digits) else 0


def without_residue(number):
    size = abs(number.digits)
    if 10 ** 14 <= size < 10 ** 18:
        for cut in range(min(number.scale, 17), 4, -1):
            rounded = (size + 10 ** cut // 2) // 10 ** cut
            if abs(size - rounded * 10 ** cut) < 10 ** (cut - 4):
                return -rounded if number.digits < 0 else rounded, number.scale - cut
    return number.digits, number.scale


def whole_part(text, start, at):
    for notation, (form, lead) in TIMES.items():
        if at - lead >= start and (found := match(form, text, at - lead)):
            part = found.groupdict()
            month = MONTHS.index(part["N"]) + 1 if "N" in part else part.get("M", 1)
            units = part.get("Y", 1970), month, part.get("D", 1), part["h"], part["m"], part["s"]
            seconds = calendar.timegm([int(unit) for unit in units])
            return found, seconds, Style(notation, marks=int(part.get("T") == "T"))
    if found := match(r"[1-9]\d{0,2}(,\d{3}(?!\d))+", text, at):
        return found, int(found[0].replace(",", "")), Style(1)
    found = match(r"\d+", text, at)
    return found, int(found[0]), Style(width=len(found[0]) if match(r"0\d", text, at) else 0)


def number_at(text, start, at):
    """Its digits are None if it is too long to be a number."""
    whole, digits, style = whole_part(text, start, at)
    (begin, end), scale = whole.span(), 0
    if fraction := match(r"\.(\d+)", text, end):
        end, scale = fraction.end(), len(fraction[1])
        digits = digits * 10 ** scale + int(fraction[1])
        style = style._replace(decimals=scale if fraction[1].endswith("0") else 0)
    exponent = match(r"([eE])([-+]?)(\d{1,3})(?!\d)", text, end)
    if exponent and int(exponent[3]) <= 370 and len(whole[0]) == 1 and (whole[0] != "0" or digits == 0):
        mark, sign, run = exponent.groups()
        end, scale = exponent.end(), scale - int(sign + run)
        style = Style(2, len(run) if run[0] == "0" else 0, style.decimals, (mark == "E") + 2 * (sign == "+"))
    if digits >= 1 << 63 or re.search("[0-9]{31}", text[begin:end]):
        return Number(begin, end, None, 0, style)
    if digits and style.notation < 3 and at > start and match(r'(^|(?<=[ \t\n=:,;(\[>"]))-', text, at - 1):
        begin, digits = begin - 1, -digits
    while scale > 0 and digits % 10 == 0:
        digits, scale = digits // 10, scale - 1
    if scale < 0 and (digits == 0 or rescale(digits, scale, 0)):
        digits, scale = rescale(digits, scale, 0), 0
    return Number(begin, end, digits, scale, style)


def find_numbers(value):
    text, numbers, at = value.decode("latin-1"), [], 0
    while skipped := match(r"\D*(?=\d)", text, at):
        number = number_at(text, numbers[-1].end if numbers else 0, skipped.end())
        at = number.end
        if number.digits is not None:
            numbers.append(number)
    return numbers


def spell_whole(whole, style):
    if style.notation < 3:
        figures = str(whole).zfill(style.width)
        return re.sub(r"\B(?=(\d{3})+$)", ",", figures) if style.notation == 1 else figures
    date = {3: "", 4: "%Y-%m-%dT" if style.marks & 1 else "%Y-%m-%d ", 5: "%a, %d %b %Y "}[style.notation]
    return (datetime(1970, 1, 1) + timedelta(seconds=whole)).strftime(date + "%H:%M:%S")


def spell(digits, scale, style):
    size, suffix = abs(digits), ""
    if style.notation == 2:
        exponent = len(str(size)) - 1 - scale if size else 0
        sign = "-" if exponent < 0 else "+" if style.marks & 2 else ""
        suffix = "eE"[style.marks & 1] + sign + str(abs(exponent)).zfill(style.width)
        scale, style = scale + exponent, style._replace(width=0)
    whole, rest = divmod(size * 10 ** max(-scale, 0), 10 ** max(scale, 0))
    fraction = str(rest).zfill(scale).rstrip("0").ljust(style.decimals, "0")
    return ("-" * (digits < 0) + spell_whole(whole, style) + (fraction and "." + fraction) + suffix).encode()
