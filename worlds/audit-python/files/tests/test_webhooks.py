import unittest

from invoicer.webhooks import sign, verify


class Webhooks(unittest.TestCase):
    def test_only_the_body_that_was_signed_is_accepted(self):
        signature = sign(b"key", b"paid=100")
        self.assertTrue(verify(b"key", b"paid=100", signature))
        self.assertFalse(verify(b"key", b"paid=999", signature))
