"""`foreseal demo`, with its simulated study and its temporary server."""
