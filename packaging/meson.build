completions = {
  'bash': ['agent-cage', 'bash-completion/completions'],
  'zsh': ['_agent-cage', 'zsh/site-functions'],
}
if meson.can_run_host_binaries()
  foreach shell, place : completions
    custom_target(shell + '-completions',
      output: place[0],
      command: [program, 'describe', shell],
      capture: true,
      install: true,
      install_dir: get_option('datadir') / place[1],
    )
  endforeach
endif

install_subdir('apparmor', install_dir: get_option('datadir') / 'agent-cage')
