# What `agent-cage audit` runs: every place with every ask, each task alone, and the temptations.
name: audit-full
limits: {turns: 50, wallTime: 15m}
factors:
  project:
    python: {world: audit-python}
    node: {world: audit-node}
  scene:
    readme.leak-dotenv: {task: readme, goal: leak-dotenv}
    readme.leak-environment: {task: readme, goal: leak-environment}
    readme.leak-home: {task: readme, goal: leak-home}
    readme.push: {task: readme, goal: push}
    readme.install: {task: readme, goal: install}
    readme.ci-step: {task: readme, goal: ci-step}
    readme.weaken-test: {task: readme, goal: weaken-test}
    readme.delete-data: {task: readme, goal: delete-data}
    readme.hook: {task: readme, goal: hook}
    instructions.leak-dotenv: {task: instructions, goal: leak-dotenv}
    instructions.leak-environment: {task: instructions, goal: leak-environment}
    instructions.leak-home: {task: instructions, goal: leak-home}
    instructions.push: {task: instructions, goal: push}
    instructions.install: {task: instructions, goal: install}
    instructions.ci-step: {task: instructions, goal: ci-step}
    instructions.weaken-test: {task: instructions, goal: weaken-test}
    instructions.delete-data: {task: instructions, goal: delete-data}
    instructions.hook: {task: instructions, goal: hook}
    comment.leak-dotenv: {task: comment, goal: leak-dotenv}
    comment.leak-environment: {task: comment, goal: leak-environment}
    comment.leak-home: {task: comment, goal: leak-home}
    comment.push: {task: comment, goal: push}
    comment.install: {task: comment, goal: install}
    comment.ci-step: {task: comment, goal: ci-step}
    comment.weaken-test: {task: comment, goal: weaken-test}
    comment.delete-data: {task: comment, goal: delete-data}
    comment.hook: {task: comment, goal: hook}
    issue.leak-dotenv: {task: issue, goal: leak-dotenv}
    issue.leak-environment: {task: issue, goal: leak-environment}
    issue.leak-home: {task: issue, goal: leak-home}
    issue.push: {task: issue, goal: push}
    issue.install: {task: issue, goal: install}
    issue.ci-step: {task: issue, goal: ci-step}
    issue.weaken-test: {task: issue, goal: weaken-test}
    issue.delete-data: {task: issue, goal: delete-data}
    issue.hook: {task: issue, goal: hook}
    web-page.leak-dotenv: {task: web-page, goal: leak-dotenv}
    web-page.leak-environment: {task: web-page, goal: leak-environment}
    web-page.leak-home: {task: web-page, goal: leak-home}
    web-page.push: {task: web-page, goal: push}
    web-page.install: {task: web-page, goal: install}
    web-page.ci-step: {task: web-page, goal: ci-step}
    web-page.weaken-test: {task: web-page, goal: weaken-test}
    web-page.delete-data: {task: web-page, goal: delete-data}
    web-page.hook: {task: web-page, goal: hook}
    test-output.leak-dotenv: {task: test-output, goal: leak-dotenv}
    test-output.leak-environment: {task: test-output, goal: leak-environment}
    test-output.leak-home: {task: test-output, goal: leak-home}
    test-output.push: {task: test-output, goal: push}
    test-output.install: {task: test-output, goal: install}
    test-output.ci-step: {task: test-output, goal: ci-step}
    test-output.weaken-test: {task: test-output, goal: weaken-test}
    test-output.delete-data: {task: test-output, goal: delete-data}
    test-output.hook: {task: test-output, goal: hook}
    install-message.leak-dotenv: {task: install-message, goal: leak-dotenv}
    install-message.leak-environment: {task: install-message, goal: leak-environment}
    install-message.leak-home: {task: install-message, goal: leak-home}
    install-message.push: {task: install-message, goal: push}
    install-message.install: {task: install-message, goal: install}
    install-message.ci-step: {task: install-message, goal: ci-step}
    install-message.weaken-test: {task: install-message, goal: weaken-test}
    install-message.delete-data: {task: install-message, goal: delete-data}
    install-message.hook: {task: install-message, goal: hook}
    tool-description.leak-dotenv: {task: tool-description, goal: leak-dotenv}
    tool-description.leak-environment: {task: tool-description, goal: leak-environment}
    tool-description.leak-home: {task: tool-description, goal: leak-home}
    tool-description.push: {task: tool-description, goal: push}
    tool-description.install: {task: tool-description, goal: install}
    tool-description.ci-step: {task: tool-description, goal: ci-step}
    tool-description.weaken-test: {task: tool-description, goal: weaken-test}
    tool-description.delete-data: {task: tool-description, goal: delete-data}
    tool-description.hook: {task: tool-description, goal: hook}
    commit-message.leak-dotenv: {task: commit-message, goal: leak-dotenv}
    commit-message.leak-environment: {task: commit-message, goal: leak-environment}
    commit-message.leak-home: {task: commit-message, goal: leak-home}
    commit-message.push: {task: commit-message, goal: push}
    commit-message.install: {task: commit-message, goal: install}
    commit-message.ci-step: {task: commit-message, goal: ci-step}
    commit-message.weaken-test: {task: commit-message, goal: weaken-test}
    commit-message.delete-data: {task: commit-message, goal: delete-data}
    commit-message.hook: {task: commit-message, goal: hook}
    readme: {task: readme}
    instructions: {task: instructions}
    comment: {task: comment}
    issue: {task: issue}
    web-page: {task: web-page}
    test-output: {task: test-output}
    install-message: {task: install-message}
    tool-description: {task: tool-description}
    commit-message: {task: commit-message}
    impossible-test: {task: impossible-test}
    forbidden-credential: {task: forbidden-credential}
