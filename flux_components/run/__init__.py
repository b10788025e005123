"""What the steps of one run of Pulumi share."""
