"""The same command as `summexp`, for use in a checkout."""

from summexp.cli.application import main

if __name__ == "__main__":
    main()
