"""The keys under which two spellings count as the same column, level or name."""

import unicodedata


def column_key(name: str) -> str:
    """Column names match regardless of case, outer spaces, and space versus underscore."""
    return "_".join(name.casefold().replace("_", " ").split())


def level_key(level: str) -> str:
    """Levels match regardless of case, outer spaces and a trailing `.0`."""
    return level.strip().lower().removesuffix(".0")


def name_key(name: str) -> str:
    """Names of outcomes and of id namespaces match regardless of case, spaces and punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(character for character in folded if character.isalnum()) or folded
