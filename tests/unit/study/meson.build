unit_tests += {'statistics': files('test_statistics.c')}
unit_tests += {'safety-figures': files('test_safety_figures.c')}
