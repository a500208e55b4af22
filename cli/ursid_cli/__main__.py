from ursid_cli.main import program

program()
