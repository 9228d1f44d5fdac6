from google_mini.cli import main

main()
