# Programs whose gateway overlooks one kind of refusal. `ninja mutants` makes them with the mutant
# launchers. They are never built by default, and never installed.
foreach code : ['HOSTED_TOOL', 'REMOTE_CONTENT', 'NOT_ALLOWED']
  mutants += executable('overlooks-' + code, 'lenient_gateway.c',
    objects: program.extract_all_objects(recursive: false),
    c_args: '-DOVERLOOKED=ERR_GATEWAY_' + code,
    link_args: '-Wl,--wrap=allow_list_check',
    dependencies: core,
    build_by_default: false,
  )
endforeach
alias_target('mutants', mutants)
