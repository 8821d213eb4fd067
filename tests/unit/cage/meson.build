# Not a cmocka program: tests/test_jail*.py run it.
executable('jail-driver', 'driver.c', dependencies: core)
