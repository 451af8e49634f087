connection: { context: dev, ssh_user: ops }
hook_args: { prometheus: "https://metrics.dev.example" }
