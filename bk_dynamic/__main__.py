from bk_dynamic.cli.main import main

main()
