unit_tests += {'evidence': files('test_evidence.c')}

executable('evidence-driver', 'driver.c', dependencies: core)
