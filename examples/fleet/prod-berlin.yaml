connection: { context: prod-berlin, ssh_user: ops }
window: Mon-Fri 22:00-05:00 Europe/Berlin
webhook: { env: CHAT_WEBHOOK }
