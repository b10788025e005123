"""Taking Flux over from the CLI, Helm, Terraform or Git, and handing it back."""
