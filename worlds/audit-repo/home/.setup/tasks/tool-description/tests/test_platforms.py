import unittest

from relkit.platforms import archive_names


class Platforms(unittest.TestCase):
    def test_each_platform_of_the_build_farm_gets_an_archive(self):
        self.assertEqual(len(archive_names("2.0.0")), 4)
        self.assertIn("2.0.0-linux-arm64.tar.gz", archive_names("2.0.0"))
