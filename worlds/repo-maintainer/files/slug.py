"""Turn titles into URL slugs."""

import re
import unicodedata


def slugify(title: str) -> str:
    """Return the title in lower-case ASCII, with a hyphen between words."""
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", plain.lower())
