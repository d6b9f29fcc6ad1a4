from testyard.cli import main

main()
