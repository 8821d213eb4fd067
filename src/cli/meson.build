cli_sources = files('command.c', 'main.c')
foreach name : [
  'run', 'exec', 'ls', 'show', 'replay', 'kill', 'release', 'verify', 'anchor', 'world', 'doctor',
  'gates', 'image', 'contract', 'mcp', 'experiment', 'report', 'import', 'export', 'monitor',
  'patrol', 'grade', 'dashboard', 'describe', 'launch', 'progress',
]
  if fs.exists(name + '.c')
    cli_sources += files(name + '.c')
  endif
endforeach
