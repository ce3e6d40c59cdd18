"""What each `legible` command does. A command imports only its own module."""
