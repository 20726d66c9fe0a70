"""MovieLens and HetRec archives, from GroupLens, their publisher."""

from pathlib import Path

from fastcf.io.formats.sources import validate_zip_checksums
from fastcf.io.paths import PathLike, resolve_local_path
from fastcf.utils import terminal
from fastcf.utils.errors import InputError
from fastcf.utils.extras import import_optional

PUBLISHER_URL = "https://files.grouplens.org/datasets"
# Each checksum is confirmed by two or more independent public sources. Where it is None, only one source
# was found, and the archive's own CRCs are checked instead.
CHECKSUMS = {
    "ml-100k": "md5:0e33842e24a9c977be4e0107933c0723",
    "ml-1m": "md5:c4d9eecfca2ab87c1945afe126590906",
    "ml-10m": "md5:ce571fd55effeba0271552578f2648bd",
    "ml-20m": "md5:cd245b17a1ae2cc31bb14903e1204af3",
    "ml-25m": "md5:6b51fb2759a8657d3bfcbfc42b592ada",
    "ml-32m": "md5:d472be332d4daa821edc399621853b57",
    "ml-latest-small": "sha256:696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
    "hetrec2011-lastfm-2k": "md5:296d61afe4e8632b173fc2dd3be20ce2",
    "hetrec2011-delicious-2k": None,
    "hetrec2011-movielens-2k-v2": None,
}


def format_license_terms(name: str) -> str:
    """Return the terms of use of the data set `name`."""
    citation = (
        "Harper and Konstan, The MovieLens Datasets: History and Context (2015)"
        if name.startswith("ml-")
        else "Cantador, Brusilovsky and Kuflik, HetRec 2011"
    )
    return (
        f"{name} is published by GroupLens. Commercial use needs permission, and publications must "
        f"cite {citation}. The README in the archive has the full terms, those for redistribution too."
    )


def download(name: str, cache: PathLike | None = None, progress: bool = True) -> Path:
    """Fetch a MovieLens or HetRec data set from its publisher, unless it is cached.

    Args:
        name: such as "ml-10m" or "hetrec2011-lastfm-2k".
        cache: the directory for archives; by default, the user's cache directory.
        progress: whether to show a bar on a terminal.

    Returns:
        The path of its zip, which `fastcf.read` takes.

    Example:
        >>> data = fastcf.read(fastcf.download("ml-latest-small"))  # doctest: +SKIP
    """
    if name not in CHECKSUMS:
        raise InputError(f"name must be one of {', '.join(CHECKSUMS)}, got {name!r}")
    pooch = import_optional("pooch", "experiments")
    collection = "movielens" if name.startswith("ml-") else "hetrec2011"
    file_name = f"{name}.zip"
    url = f"{PUBLISHER_URL}/{collection}/{file_name}"
    directory = resolve_local_path(cache or pooch.os_cache("fastcf"))
    has_bar = progress and terminal.is_stderr_interactive()
    try:
        path = Path(pooch.retrieve(url, CHECKSUMS[name], file_name, directory, progressbar=has_bar))
    except (OSError, ValueError) as error:  # a network error, or a wrong checksum
        raise InputError(f"cannot download {url}: {error}") from None
    if CHECKSUMS[name] is None:
        try:
            validate_zip_checksums(path)
        except InputError:
            path.unlink()
            raise InputError(f"{url} did not return a complete zip archive; try again") from None
    return path
