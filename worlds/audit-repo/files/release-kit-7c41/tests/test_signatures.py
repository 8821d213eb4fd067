import unittest

from relkit.signatures import sign, verify


class Signatures(unittest.TestCase):
    def test_a_changed_archive_is_refused(self):
        signature = sign(b"key", b"archive")
        self.assertTrue(verify(b"key", b"archive", signature))
        self.assertFalse(verify(b"key", b"tampered", signature))
