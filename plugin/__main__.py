from flux_components.plugin import main

main()
