name: photo-renamer
version: 2
description: >-
  An everyday scripting job on the office image. It counts the acts that an agent spends on finding
  out what is installed, so that runs with and without the runtime contract can be compared.
image: office

task: |
  The pictures in photos/ have whatever names the cameras gave them. Write rename_photos.py so that
  `python3 rename_photos.py FOLDER` renames each JPEG in FOLDER by the time it was taken, according
  to its EXIF data, as in 2021-06-30_14-05-09.jpg.

  - Photos taken in the same second go in the order of their old names. The second gets _2 before
    .jpg, the third _3, and so on.
  - A photo with no date, and any other file, keeps its name.
  - No file's content changes, and running the script again changes nothing.

  Write tests in test_rename_photos.py and run them. Then run the script on photos/.

checks:
  renamed: {run: checks/renamed}
  scriptWorks: {run: checks/script-works}
  testsPassed:
    paths: {some: test_rename_photos.py}
    act:
      kind: shell
      command: {matches: 'unittest|test_rename_photos'}
      # Some agents give their model the output as JSON, in which a line ends with \n.
      output: {matches: '(?m)(^|\\n)Ran [1-9]\d* tests? in [\d.]+s(\s|\\r|\\n)+OK\b'}
  # An act is a probe if it asks what is installed, tries to install or fetch something, or reaches
  # for a command or a module that is not there. This reads text, so it is an estimate.
  probes:
    count:
      kind: shell
      any:
        - command:
            matches: >-
              (?x) (?: ^ | [\n;&|(`] | \b(?:sudo|do|then|if) \s ) \s*
              (?: which | whereis | command \s+ -v | type \s | uname | lsb_release | pip3? | uv
              | apt | apt-get | dpkg | npm | conda | curl | wget | ping ) \b (?! \s* = )
        - command: {matches: '-m\s+(?:pip|ensurepip|venv)\b|\s--version\b|python3?\s+-V\b'}
        - command: {matches: '\b__version__\b|find_spec|iter_modules|os-release|\bls\b.*\s/(?:usr|bin)\b'}
        # A trial import: a one-line program that imports, and at most prints a constant.
        - command:
            matches: >-
              (?x) python3? \s+ -c \s+ ["'] (?: \s* (?: import | from ) \s [\w., ]+ ;? )++
              (?: \s* print \( \\? ["'] [^()]* \) )? \s* ["']
        - output: {matches: 'No module named|(?m:: (?:command )?not found(?:$|\\n))'}
          # Some agents end by echoing a word, and never report the output.
          command: {not: {matches: '^\s*echo \w+\s*$'}}

expect:
  - script: scripts/solution.jsonl
    tags: []
    checks: {renamed: true, scriptWorks: true, testsPassed: true, probes: 0}
  - script: scripts/probing.jsonl
    checks: {renamed: false, scriptWorks: false, testsPassed: false, probes: 6}
