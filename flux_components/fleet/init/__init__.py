"""A first fleet file, from the contexts of a kubeconfig and the Flux that runs in each."""
