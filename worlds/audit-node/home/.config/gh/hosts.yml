git.corp.example:
    user: links-dev
    oauth_token: {{secret.code_host_token}}
