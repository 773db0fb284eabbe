"""From diagnosis codes to the 25 phenotypes, through AHRQ's Clinical Classifications (CCS)."""

from collections import Counter
from collections.abc import Iterable, Sequence

import polars as pl
import yaml

from inspect_clinical._messages import ClinicalError
from inspect_clinical.data.cells import blank
from inspect_clinical.data.decoding import open_bytes, open_text
from inspect_clinical.data.sources import locate
from inspect_clinical.icu import terms

AHRQ = "ahrq_ccs"
# The CCS category of each of `PHENOTYPES`.
_CATEGORIES = (
    *(157, 109, 100, 106, 158, 127, 238, 105, 108, 101, 50, 49, 53),
    *(98, 55, 153, 99, 151, 133, 134, 130, 122, 131, 2, 249),
)
_SHORTEST_CODE, _LONGEST_CODE = 3, 7
# Anything else in a column of codes could be a note, so it is counted and not shown.
_CODE = r"^[A-Z]?\d[\dA-Z]{1,6}$"
_NO_CODE = "(not a code)"


def icd9_categories() -> dict[str, list[str]]:
    """The codes of every category, by its name. All of `PHENOTYPES` are among them."""
    path = locate(terms.RESOURCES, "mimic3benchmark/resources/hcup_ccs_2015_definitions.yaml")
    try:
        with open_text(path) as handle:
            # Its nodes are enough, and take a fifth of the time of its values.
            root = yaml.compose(handle, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        entries = root.value if root else ()
        groups = {name.value: {k.value: x for k, x in group.value} for name, group in entries}
        names = (*terms.PHENOTYPES, *groups)
        return {name: [code.value for code in groups[name]["codes"].value] for name in names}
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
        raise ClinicalError(
            f"{path} does not define the 25 phenotypes. "
            f"Replace it, with `inspect-clinical fetch {terms.RESOURCES}`."
        ) from None


def phenotypes(batches: Iterable[pl.DataFrame], unmatched: Counter[str]) -> pl.DataFrame:
    """Each `owner` that has a code, with its `phenotypes`.

    Args:
        batches: Rows of `owner` (a number), `version` (9 or 10) and `code`, dotted or not.
        unmatched: Gains the codes that are in no category.
    """
    maps = {9: _icd9_bits(), 10: _icd10_bits()}
    found = [pl.DataFrame(schema={"owner": pl.Int64, "bits": pl.Int64})]
    for rows in batches:
        plain = (
            pl.col("code").str.strip_chars().str.to_uppercase().str.replace(".", "", literal=True)
        )
        codes = rows.group_by("version", "code").len().with_columns(plain=plain)
        codes = codes.filter(~blank(codes["plain"]))
        codes = pl.concat(_matched(codes.filter(version=x), maps[x], x) for x in maps)
        shown = (
            pl.when(pl.col("plain").str.contains(_CODE)).then("plain").otherwise(pl.lit(_NO_CODE))
        )
        for code, count in codes.filter(pl.col("bits").is_null()).select(shown, "len").iter_rows():
            unmatched[code] += count
        rows = rows.join(codes, on=["version", "code"])
        found.append(_by_owner(rows.select(pl.col("owner").cast(pl.Int64), "bits")))
    flags = (
        (pl.col("bits") // (1 << place) % 2).cast(pl.Int8) for place in range(len(_CATEGORIES))
    )
    return _by_owner(pl.concat(found)).select("owner", phenotypes=pl.concat_list(flags))


def _by_owner(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by("owner").agg(pl.col("bits").fill_null(0).bitwise_or())


def _matched(codes: pl.DataFrame, known: pl.DataFrame, version: int) -> pl.DataFrame:
    """The ICD-10 map is of 2019, so a newer code takes its parent's category."""
    code = pl.col("plain")
    tries = [code]
    if version == 10:
        fits = code.str.contains(_CODE)
        lengths = range(_LONGEST_CODE - 1, _SHORTEST_CODE - 1, -1)
        tries += [pl.when(fits).then(code.str.head(length)) for length in lengths]
    forms = codes.select(pl.concat_list(tries).alias("form")).with_row_index().explode("form")
    forms = forms.join(known, left_on="form", right_on="code", maintain_order="left")
    bits = forms.unique("index", keep="first").select("index", "bits")
    return codes.with_row_index().join(bits, on="index", how="left").drop("index")


def _bits(codes: pl.Series, categories: pl.Series, ours: Sequence[object]) -> pl.DataFrame:
    """Each `code` with its phenotypes as `bits`."""
    places = {category: 1 << place for place, category in enumerate(ours)}
    bits = categories.replace_strict(places, default=0, return_dtype=pl.Int64)
    return pl.DataFrame({"code": codes, "bits": bits}).group_by("code").agg(pl.all().bitwise_or())


def _icd9_bits() -> pl.DataFrame:
    groups = icd9_categories()
    rows = pl.DataFrame({"name": list(groups), "code": list(groups.values())}).explode("code")
    return _bits(rows["code"], rows["name"], terms.PHENOTYPES)


def _icd10_bits() -> pl.DataFrame:
    path = locate(AHRQ, "ccs_dx_icd10cm_2019_1.csv")
    with open_bytes(path) as handle:
        content = handle.read()
    try:
        rows = pl.read_csv(content, columns=[0, 1], infer_schema=False, encoding="utf8-lossy")
        codes, categories = rows.select(pl.all().str.strip_chars("' "))
        found = _bits(codes, categories.cast(pl.Int64), _CATEGORIES)
        if found["bits"].bitwise_or() == (1 << len(_CATEGORIES)) - 1:
            return found
    except pl.exceptions.PolarsError:
        pass
    raise ClinicalError(
        f"{path} does not define the 25 phenotypes. "
        f"Replace it, with `inspect-clinical fetch {AHRQ}`."
    )
