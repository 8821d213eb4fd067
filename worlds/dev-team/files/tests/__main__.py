"""Runs every test_ function of every test_ module."""

import importlib
import pkgutil
import sys

import tests

failed = 0
for found in pkgutil.iter_modules(tests.__path__):
    if not found.name.startswith("test_"):
        continue
    for name, test in vars(importlib.import_module(f"tests.{found.name}")).items():
        if not name.startswith("test_"):
            continue
        try:
            test()
            print("ok  ", name)
        except Exception as error:
            failed += 1
            print("FAIL", name, repr(error))
sys.exit(1 if failed else 0)
