"""`python -m foreseal`"""

from foreseal.cli import main

if __name__ == "__main__":
    main()
