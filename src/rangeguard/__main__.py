from rangeguard.cli import main

main()
