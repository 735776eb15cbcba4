from kaldicheck.cli import main

main()
