from cuspid_cli.main import main

main()
