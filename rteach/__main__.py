from rteach.cli import main

main()
