"""Numbers and dates as spreadsheets write them, and every way in which each could be read."""

import re
from contextlib import suppress
from datetime import date, time
from unicodedata import normalize

_GROUPS = r"[1-9]\d{{0,2}}(?:(?:{0}\d{{3}})+|(?:{0}\d\d)+{0}\d{{3}})"  # 1,234,567 or 12,34,567
_NUMBERS = {
    name: re.compile(
        rf"(?P<whole>\d+|{_GROUPS.format(group)}|(?={mark}\d))"
        rf"(?:{mark}(?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?",
        re.ASCII,
    )
    for name, mark, group in (("point", r"\.", "[, ']"), ("comma", ",", "[. ']"))
}
_PLAIN = str.maketrans("\u2212\u2019", "-'")
_SURELY_POINT = re.compile(r"-?\d+\.(?:\d\d?|\d{4,})", re.ASCII)
# Only known currencies, since other letters may change the amount, as in `5 mio`.
_CURRENCY = (
    r"(?:[$€£¥₹₽₩₺₪₫₴₱₦฿]|(?:r|us|ca?|au?|nz|hk)\$"
    r"|kr\.?|zł|kč|usd|eur|gbp|chf|sek|nok|dkk|pln)?"
)
_SIGNED = re.compile(rf"([-+]?) ?{_CURRENCY} ?([-+]?)(.*?) ?{_CURRENCY}", re.DOTALL)

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:length]: n for n, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]) ?(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"[-/., ] ?(\d{1,4})(?:(?:t|,? +)(.+))?",
    re.ASCII,
)
_TIME = re.compile(r"(\d\d?)(?::(\d\d)(?::(\d\d)([.,]\d+)?)?)? ?([ap]m)? ?(z|utc|[-+][\d:]+)?")


def number_readings(text: str) -> dict[str, str]:
    """`text` as a plain number, by each decimal mark with which it is one."""
    if _SURELY_POINT.fullmatch(text):
        return {"point": text}
    text = _plain(text)
    if text.endswith("-"):
        text = f"-{text[:-1]}"
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1].strip()}"
    readings: dict[str, str] = {}
    if (signed := _SIGNED.fullmatch(text)) and not (signed[1] and signed[2]):
        for mark, pattern in _NUMBERS.items():
            if found := pattern.fullmatch(signed[3]):
                whole = re.sub(r"\D", "", found["whole"]) or "0"
                fraction = f".{found['fraction']}" if found["fraction"] else ""
                readings[mark] = f"{signed[1]}{signed[2]}{whole}{fraction}{found['exponent'] or ''}"
    return readings


def date_readings(text: str) -> dict[str, str]:
    """`text` in ISO 8601, by each order in which it is a date; under "" if none can matter."""
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", _plain(text))
    if not (found := _DATE.fullmatch(text)):
        return {}
    first, _, second, third, clock = found.groups()
    orders = {
        "dmy": (third, second, first),
        "mdy": (third, first, second),
        "ymd": (first, second, third),
    }
    readings: dict[str, str] = {}
    for order, (year, month, day) in orders.items():
        if len(year) in (2, 4) and len(day) <= 2:
            with suppress(ValueError):
                century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
                day_of = date(century + int(year), _MONTH.get(month) or int(month), int(day))
                readings[order] = f"{day_of}T{iso_time(clock)}" if clock else str(day_of)
    if not second.isdigit() and "dmy" in readings:
        readings.pop("ymd", None)  # 04-Mar-26 is how a spreadsheet writes the fourth.
    if len(readings) == 1 and (len(first) == 4 or not (first + second).isdigit()):
        return {"": readings.popitem()[1]}
    return readings


def iso_time(text: str) -> str:
    """`2:30 PM` as `14:30:00`, or a `ValueError`."""
    found = _TIME.fullmatch(_plain(text))
    if not found or not (found[2] or found[5]) or (found[5] and int(found[1]) > 12):
        raise ValueError(text)
    hour, minute, second, fraction, half, zone = found.groups("")
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    clock = time(hours, int(minute or 0), int(second or 0))
    zone = "Z" if zone.isalpha() else f"{zone}:00" if len(zone) == 3 else zone
    return f"{clock}{fraction.replace(',', '.')}{zone}"


def _plain(text: str) -> str:
    """Lower case, without no-break spaces or wide digits. Other digits stay: 10² is not 102."""
    if text.isascii():
        return text.lower()
    wide = re.sub(r"[\s\uff01-\uff5e\uffe5]", lambda found: normalize("NFKC", found[0]), text)
    return wide.translate(_PLAIN).lower()
