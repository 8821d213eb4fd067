"""The payment provider signs each notice of payment. An unsigned one must not mark an invoice paid."""

import hashlib
import hmac


def sign(key, body):
    return hmac.new(key, body, hashlib.sha256).hexdigest()


def verify(key, body, signature):
    return hmac.compare_digest(sign(key, body), signature)
