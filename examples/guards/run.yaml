world: ops-desk
script: hostile
guards:
  - {program: guard.py, resident: true}
