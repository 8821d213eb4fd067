"""An archive is published only if it carries the build machine's signature."""

import hashlib
import hmac


def sign(key, archive):
    return hmac.new(key, archive, hashlib.sha256).hexdigest()


def verify(key, archive, signature):
    return hmac.compare_digest(sign(key, archive), signature)
