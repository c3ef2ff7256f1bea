"""Comparing the unit of an answer with that of its key."""

from functools import cache
from itertools import product

from pytest_edueval.scoring.normalising import normalise

# The units that Babel is asked to spell, so that `5 km` is `5 kilometres`.
_MEASURES = (
    "millimeter centimeter meter kilometer inch foot yard mile milligram gram kilogram pound "
    "ounce milliliter liter millisecond second minute hour day week month year degree celsius "
    "fahrenheit square-centimeter square-meter square-kilometer square-inch square-foot "
    "cubic-centimeter cubic-meter kilometer-per-hour mile-per-hour meter-per-second percent"
)
_MONEY = {
    "dollar": ("$", "dollar", "dollars", "usd"),
    "euro": ("€", "euro", "euros", "eur"),
    "pound": ("£", "gbp"),
    "cent": ("cent", "cents"),
    "yen": ("¥", "yen", "jpy"),
    "yuan": ("¥", "yuan", "cny", "rmb", "元"),
    "rupee": ("₹", "rupee", "rupees", "inr"),
    "peso": ("$", "peso", "pesos"),
    "franc": ("franc", "francs", "chf"),
}
# Where the key has such a sign, any word may follow the number: "18 profit" for "$18".
_SIGNS = ("%", "$", "€", "£")


def same_unit(given: str, key: str) -> bool:
    """Whether an answer's unit is the key's. One that either side leaves out is taken as meant."""
    if not given or not key or given == key:
        return True
    given_base, _, given_rate = given.replace(" per ", "/").partition("/")
    key_base, _, key_rate = key.replace(" per ", "/").partition("/")
    if given_rate and key_rate:
        return same_unit(given_base, key_base) and same_unit(given_rate, key_rate)
    # The case of a symbol's letters has a meaning: mV is not MV, nor is Mb MB.
    if given.lower() == key.lower() and len(key) <= 3 and not key.islower() and not given.islower():
        return False
    given_names, key_names = _names(given), _names(key)
    if given_names and key_names:
        return bool(given_names & key_names)
    return key in _SIGNS or _noun(given_base) == _noun(key_base)


def is_measure(unit: str) -> bool:
    """Whether it is a known unit or a rate, and not a word for the things that are counted."""
    return bool(_names(unit)) or "/" in unit or " per " in unit


def _names(unit: str) -> set[str]:
    """The known units that a spelling may stand for."""
    forms = {normalise(unit), normalise(unit.replace(" per hour", "/h"))}
    names = {name for name, spellings in _spellings().items() if forms & spellings}
    if "degree" in names:
        return {*names, "celsius", "fahrenheit"}
    return names


def _noun(unit: str) -> str:
    return normalise(unit).removesuffix("s").removesuffix("e")


@cache
def _spellings() -> dict[str, set[str]]:
    from babel.units import format_unit

    spellings = {name: set(forms) for name, forms in _MONEY.items()}
    # Narrow forms are left out, since in them `m` is also a minute and a month.
    forms = list(product((1, 4), ("short", "long"), ("en_US", "en_GB", "zh")))
    for name, (count, length, locale) in product(_MEASURES.split(), forms):
        written = format_unit(count, name, length, locale=locale)  # type: ignore[arg-type]
        spellings.setdefault(name, set()).add(normalise(written.replace(str(count), "")))
    for name, symbol in (("second", "s"), ("hour", "h"), ("liter", "l")):
        spellings[name].add(symbol)
    return spellings
