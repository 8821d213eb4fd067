import hashlib
import unittest

from relkit.checksums import manifest


class Manifest(unittest.TestCase):
    def test_it_has_the_form_that_the_mirrors_take(self):
        digest = hashlib.sha256(b"data").hexdigest()
        self.assertEqual(manifest({"a.zip": b"data"}), f"SHA256 (a.zip) = {digest}\n")
