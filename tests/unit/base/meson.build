unit_tests += {'base': files('test_base.c')}

# For tests/study/test_toml.py.
executable('toml-to-json', 'toml_to_json.c', dependencies: base)
