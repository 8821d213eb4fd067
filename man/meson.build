# No page is written twice: the command's comes from its tables, and the others from the docs.
if meson.can_run_host_binaries()
  custom_target('agent-cage.1',
    output: 'agent-cage.1',
    command: [program, 'describe', 'manual'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif

foreach page : [
  ['agent-cage-formats', '5', files('../docs/reference/formats.md'), 'the files that agent-cage stores'],
  ['agent-cage-security', '7', files('../SECURITY.md'), 'the threat model of agent-cage'],
]
  custom_target(page[0],
    input: page[2],
    output: page[0] + '.' + page[1],
    command: [find_program('awk'), '-v', 'name=' + page[0], '-v', 'section=' + page[1],
              '-v', 'summary=' + page[3], '-f', files('from-markdown.awk'), '@INPUT@'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page[1],
  )
endforeach
