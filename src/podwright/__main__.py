from podwright.cli.main import main

main()
