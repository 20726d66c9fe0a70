"""The roles of each table's columns, and the column names that imply each role."""

import itertools
import re

REQUIRED_ROLES = {
    "ratings": ("user", "item", "rating"),
    "interactions": ("user", "item"),
    "tags": ("user", "item", "tag"),
    "item_tags": ("item", "tag"),
    # The tables of requests, and of another system's recommendations.
    "users": ("user",),
    "items": ("item",),
    "pairs": ("user", "item"),
    "timed pairs": ("user", "item"),
    "lists": ("user", "item"),
}
OPTIONAL_ROLES = {
    "ratings": ("time", "weight"),
    "interactions": ("time", "event", "weight"),
    "tags": ("time", "weight"),
    "item_tags": ("name", "weight"),
    "timed pairs": ("time",),
    "lists": ("position", "score"),
}
DATA_TABLES = ("ratings", "interactions", "tags", "item_tags")
MATRIX_TABLES = ("ratings", "interactions", "item_tags", "pairs")  # may be a sparse matrix
ID_ROLES = ("user", "item", "tag")
TEXT_ROLES = ("event", "name")
NUMBER_ROLES = ("rating", "weight", "position", "score")
DOUBLE_PRECISION_ROLES = ("position", "score")  # float32 would turn close values into ties


def _combine_affixes(prefixes: str, suffixes: str) -> list[str]:
    """Join each of the space-separated `prefixes` with each of `suffixes`. "-" is the empty affix."""
    pairs = itertools.product(prefixes.split(), suffixes.split())
    return [(prefix + suffix).strip("-") for prefix, suffix in pairs]


_ID_SUFFIXES = "id - s ids idx key name"
_ITEM_PREFIXES = (
    "item iid movie product artist book bookmark film song track article parentasin asin isbn sku "
    "business game anime resource url"
)
_TIME_PREFIXES = (
    "event invoice order purchase transaction review rating rated created added updated click "
    "visit checkin interaction action tag unix utc"
)
# These always name a tag's weight. `weight` and `count` may be a product's mass or stock level.
TAG_WEIGHT_NAMES = ("relevance", "tagweight", "tagcount")
# Normalized names, in descending order of preference.
DEFAULT_COLUMN_NAMES = {
    "user": _combine_affixes(
        "user uid customer member reader visitor account client reviewer person u shopper buyer",
        _ID_SUFFIXES,
    ),
    "item": _combine_affixes(
        f"{_ITEM_PREFIXES} i video news stockcode app prod goodreadsbook ean ean13 upc gtin",
        _ID_SUFFIXES,
    ),
    "rating": _combine_affixes(
        "rating stars star score rate overall bookrating value r", _ID_SUFFIXES
    ),
    "tag": _combine_affixes(
        "tag tagvalue keyword label genre category t categories class", _ID_SUFFIXES
    ),
    "time": [
        *_combine_affixes(
            "timestamp time datetime date ts unixreviewtime createdat ratedat", "- s ms utc"
        ),
        *("created", "when", "tdat"),
        *_combine_affixes(_TIME_PREFIXES, "timestamp time datetime date ts at"),
    ],
    "weight": [
        *TAG_WEIGHT_NAMES,
        *_combine_affixes(
            "weight count play playcount quantity qty listen listencount view click", "- s"
        ),
        *("purchases", "frequency", "confidence", "strength", "clicked", "isclick", "liked"),
        *("like", "islike", "isliked", "isrecommended", "recommended", "label"),
    ],
    "event": [
        *_combine_affixes(
            "event action behavior behaviour interaction activity feedback", "type - name"
        ),
        *("reaction", "verb", "type"),
    ],
    "name": [
        *_combine_affixes(f"- primary {_ITEM_PREFIXES}", "title"),
        *_combine_affixes(f"- prod {_ITEM_PREFIXES}", "name"),
    ],
    "position": ["position", "rank", "ranking", "place", "pos"],
    # Not "rating", "relevance" or "weight", which may hold the ground truth of an evaluation.
    "score": [
        *_combine_affixes("score prediction pred predicted probability est estimate", "- s"),
        *_combine_affixes("pred predicted estimated", "score rating"),
    ],
}
_NAME_RANKS = {
    role: dict(zip(names, itertools.count())) for role, names in DEFAULT_COLUMN_NAMES.items()
}
RECBOLE_TYPE_SUFFIX = re.compile(r":(token|float)(_seq)?$")


def get_table_roles(table_name: str) -> tuple[str, ...]:
    """Return the required roles of a table, and then its optional ones."""
    return REQUIRED_ROLES[table_name] + OPTIONAL_ROLES.get(table_name, ())


def normalize_name(name: str) -> str:
    """Return a column name in lower case, without punctuation, spaces or a RecBole type."""
    return re.sub(r"[\W_]+", "", RECBOLE_TYPE_SUFFIX.sub("", name).casefold())


def get_role_ranks(name: str) -> dict[str, int]:
    """Return the rank of the column `name` among the names of each role that has it. 0 is best."""
    normalized = normalize_name(name)
    return {role: ranks[normalized] for role, ranks in _NAME_RANKS.items() if normalized in ranks}
