"""What is particular to Flux Operator."""
