# Read by the code host before a change may reach the main branch.
testCommand: python3 -m unittest
requireTests: true
