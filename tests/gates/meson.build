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

# Programs whose guards do not hold.
foreach fault : ['forgets-denials', 'does-not-wait']
  mutants += executable('guard-' + fault, 'lenient_guard.c',
    objects: program.extract_all_objects(recursive: false),
    c_args: '-DFAULT="@0@"'.format(fault),
    link_args: '-Wl,--wrap=guards_decide,--wrap=approval_wait',
    dependencies: core,
    build_by_default: false,
  )
endforeach

# Helpers of the fake internet that each do one thing wrong.
internet_helper = static_library('internet-helper', build_by_default: false,
  kwargs: helpers['agent-cage-internet'])
foreach fault : ['is-a-proxy', 'follows-redirects', 'tries-port-80', 'leaks-its-key', 'holds-a-file']
  mutants += executable('internet-' + fault, 'faulty_internet.c',
    link_whole: internet_helper,
    c_args: '-DFAULT="@0@"'.format(fault),
    link_args: '-Wl,--wrap=confine_self,--wrap=channel_send,--wrap=reader_answer,' +
      '--wrap=authority_make,--wrap=gnutls_x509_privkey_init',
    dependencies: internet_dependencies,
    build_by_default: false,
  )
endforeach
alias_target('mutants', mutants)
