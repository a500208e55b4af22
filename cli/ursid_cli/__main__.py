from ursid_cli.main import main

main()
