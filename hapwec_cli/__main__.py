from hapwec_cli.cli.main import main

main()
